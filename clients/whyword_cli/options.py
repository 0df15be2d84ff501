"""The flags that several commands share, and what they open."""

import argparse
import os
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias, get_args

import whyword
from whyword.schema import (
    ExplainRequest,
    Importance,
    LongText,
    Masking,
    ModelInfo,
    Precision,
    Scale,
    Unit,
    quote_some,
)

if TYPE_CHECKING:
    from whyword_client import Client

Commands: TypeAlias = "argparse._SubParsersAction[argparse.ArgumentParser]"

CHOOSER = "xlmr-commonsense"
_MODELS = "an embedded name, xlmr, mbert, a bundle, a Hugging Face folder or a hub id"
MODEL_HELP = f"{_MODELS} (default: {whyword.DEFAULT_MODEL})"
_LONG_TEXT_FLAG: dict[str, Any] = {
    "choices": get_args(LongText),
    "help": "for a text past the model's window: average its windows, take the surest, or read only the first "
    "(default: mean, or max for a multi-label model)",
}
_EXPLAIN_FLAGS: dict[str, dict[str, Any]] = {
    "method": {"help": "auto runs shapley on a short text and ig on a long one; or lrp, shap, lime, or a package's"},
    "label": {"help": "the class to explain (default: the predicted one)"},
    "unit": {"choices": get_args(Unit), "help": "what gets a score"},
    "samples": {
        "type": int,
        "metavar": "N",
        "help": "the most rows a window (default: by length under auto, else 500)",
    },
    "scale": {"choices": get_args(Scale), "help": "for masking methods (default: logit under auto, else probability)"},
    "long_text": _LONG_TEXT_FLAG,
    "precision": {
        "choices": get_args(Precision),
        "help": "fast is int8 on the CPU and float16 on a GPU, where that is close enough (default: fast under auto)",
    },
    "seed": {"type": int, "metavar": "N", "help": "for lime and shapley"},
    "importance": {"choices": get_args(Importance), "help": "which scores are ranked and compared"},
    "rbo_p": {"type": float, "metavar": "P", "help": "RBO's persistence"},
    "top_k": {"type": int, "metavar": "K", "help": "how many top words count"},
    "tolerance": {"type": float, "metavar": "ERROR", "help": "stop shapley once no standard error is above this"},
    "settle": {"action": "store_true", "help": "stop shapley once the top words are settled"},
    "faithfulness": {"action": "store_true", "help": "also measure whether the model used the top words"},
    "timeout": {"type": float, "metavar": "SECONDS", "help": "the deadline for one text"},
}


def add_device(parser: argparse.ArgumentParser, default: str | None = "auto") -> None:
    parser.add_argument("--device", choices=["auto", "cpu", "cuda"], default=default, help="(default: auto)")


def add_model(parser: argparse.ArgumentParser, default: str = whyword.DEFAULT_MODEL) -> None:
    parser.add_argument("--model", metavar="M", help=f"{_MODELS} (default: {default})")
    parser.add_argument("--url", help="ask a service, such as http://127.0.0.1:3000 or grpc://127.0.0.1:50051")
    add_device(parser)


def add_explain_options(parser: argparse.ArgumentParser) -> None:
    for name, flag in _EXPLAIN_FLAGS.items():
        default = ExplainRequest.model_fields[name].default
        shown = f" (default: {default})" if default is not None and default is not False else ""
        parser.add_argument(f"--{name.replace('_', '-')}", default=None, **flag | {"help": flag["help"] + shown})


def add_long_text(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--long-text", **_LONG_TEXT_FLAG)


def add_masking(parser: argparse.ArgumentParser) -> None:
    help = "word also masks the rest of a token's word (default: token)"
    parser.add_argument("--masking", choices=get_args(Masking), default="token", help=help)


def add_subset(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--subset", type=int, metavar="N", help="a random N of the ids, the same in every language")


def add_question_flags(parser: argparse.ArgumentParser) -> None:
    add_subset(parser)
    parser.add_argument("--max-options", type=int, metavar="N", help="keep the right option and N - 1 wrong ones")


def explain_options(args: argparse.Namespace) -> dict[str, Any]:
    """The request fields that flags gave. With `--url`, `--model` picks among the served models."""
    given = {name: getattr(args, name, None) for name in _EXPLAIN_FLAGS} | {"model": args.url and args.model}
    return {name: value for name, value in given.items() if value is not None}


def open_model(args: argparse.Namespace, default: str | None = None) -> "whyword.Model | Client":
    if args.url:
        from whyword_client import Client

        return Client(args.url)
    return whyword.load(args.model or default or whyword.DEFAULT_MODEL, device=args.device)


def served(models: list[ModelInfo], name: str | None, *verbs: str) -> ModelInfo:
    """The model of that name, or else the first with one of the verbs."""
    for model in sorted(models, key=lambda model: not set(verbs).intersection(model.verbs)):
        if name in (None, model.name):
            return model
    only = quote_some([model.name for model in models], 30)
    raise whyword.ModelNotFound(f"the service has no {name!r}, only {only}", field="model")


def require_apart(outputs: Sequence[Path | None], inputs: Sequence[Path]) -> None:
    """Refuse an output that is an input or another output, under whatever name. Pipes and devices may be shared."""
    taken = list(inputs)
    for output in filter(None, outputs):
        if any(_is_same_file(output, other) for other in taken):
            raise whyword.InvalidInput(
                f"{output} is an input or another output, and would be written over; name another"
            )
        taken.append(output)


def _is_same_file(output: Path, other: Path) -> bool:
    if output.exists():
        return output.is_file() and other.exists() and output.samefile(other)
    return os.path.realpath(output) == os.path.realpath(other)


def require_torch() -> None:
    from whyword.bundles.store import has_torch

    if not has_torch():
        raise whyword.InvalidInput(
            'this needs the train extra: in the checkout, run pip install ".[train]"', code="missing_extra"
        )
