"""The served models. They are fixed at the start: no request makes the service load or import one."""

import whyword
from whyword.schema import ModelList, ModelRequest, quote_some
from whyword.schema.verbs import head_for
from whyword.tasks.classifier import Classifier
from whyword_service.settings import ServiceSettings
from whyword_service.warm_up import warm_up


class Catalogue:
    """Loads the models of the settings, and warms each up. A model's source is what the operator gave to load it."""

    def __init__(self, settings: ServiceSettings) -> None:
        self._by_name: dict[str, whyword.Model] = {}
        self._by_source: dict[str, whyword.Model] = {}
        for source in dict.fromkeys(settings.models):
            model = whyword.load(source, device=settings.device)
            if model.name in self._by_name:
                raise whyword.InvalidInput(f"two models are named {model.name!r}; rename one's folder or variable")
            self._by_name[model.name] = model
            self._by_source[source] = model
            warm_up(model)

    @property
    def models(self) -> list[whyword.Model]:
        """In the order of the settings."""
        return list(self._by_name.values())

    def describe(self) -> ModelList:
        """The reply of the verb `models`."""
        return ModelList(models=[model.info() for model in self._by_name.values()])

    def release_memory(self) -> None:
        """Free what earlier calls have left behind in the backends."""
        for model in self._by_name.values():
            if model.info().verbs:
                model.head().backend.release_memory()

    def classifier(self, request: ModelRequest) -> Classifier:
        """The head that answers the request: of the model with that name or source, or else of the first that can."""
        model = self._default_for(request) if request.model is None else self.named(request.model)
        return model.head(head_for(request))

    def _default_for(self, request: ModelRequest) -> whyword.Model:
        """If none can answer, the first one, whose refusal then says what is missing."""
        able_models = (model for model in self.models if model.answers(request))
        return next(able_models, self.models[0])

    def named(self, name: str) -> whyword.Model:
        """The model with that name or source."""
        model = self._by_name.get(name) or self._by_source.get(name)
        if model is None:
            served = ", ".join(map(repr, self._by_name))
            raise whyword.ModelNotFound(f"{quote_some([name])} is not served; use one of {served}", field="model")
        return model
