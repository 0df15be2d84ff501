"""The served models. They are fixed at the start: no request makes the service load one."""

import whyword
from whyword.schema import ModelList, ModelRequest, quote_some
from whyword.schema.verbs import head_for
from whyword.tasks.classifier import Classifier
from whyword_service.settings import ServiceSettings
from whyword_service.warm_up import warm_up


class Catalogue:
    def __init__(self, settings: ServiceSettings) -> None:
        self._models: dict[str, whyword.Model] = {}
        self._aliases: dict[str, str] = {}
        for given in dict.fromkeys(settings.models):
            model = whyword.load(given, device=settings.device)
            if model.name in self._models:
                raise whyword.InvalidInput(f"two models are named {model.name!r}; rename one's folder")
            self._models[model.name], self._aliases[given] = model, model.name
            warm_up(model)

    def describe(self) -> ModelList:
        return ModelList(models=[model.info() for model in self._models.values()])

    def release_memory(self) -> None:
        for model in self._models.values():
            if model.info().verbs:
                model.head().backend.release_memory()

    def classifier(self, request: ModelRequest) -> Classifier:
        """By its name, or by what the operator gave to load it. The default is the first that has the head."""
        name, models = request.model, list(self._models.values())
        if name is None:
            return next((model for model in models if model.answers(request)), models[0]).head(head_for(request))
        if model := self._models.get(name) or self._models.get(self._aliases.get(name, "")):
            return model.head(head_for(request))
        served = quote_some(list(self._models), 20)
        raise whyword.ModelNotFound(f"{quote_some([name])} is not served; use one of {served}", field="model")
