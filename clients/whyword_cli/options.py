"""The flags that several commands share, and what they open."""

import argparse
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, TypeAlias, get_args

import whyword
from whyword.defaults import DEFAULT_MODEL
from whyword.schema import ExplainRequest, Importance, LongText, Masking, Precision, Scale, Unit

if TYPE_CHECKING:
    from whyword_client import Client

Commands: TypeAlias = "argparse._SubParsersAction[argparse.ArgumentParser]"

_MODELS = "an embedded name, xlmr, mbert, a bundle, a Hugging Face folder, a hub id or python:MODULE:NAME"
MODEL_HELP = f"{_MODELS} (default: {DEFAULT_MODEL})"
OUTPUT_HELP = "a .jsonl; a .csv or .parquet, written beside one; or /dev/stdout"

_LONG_TEXT_FLAG: dict[str, Any] = {
    "choices": get_args(LongText),
    "help": "for a text past the model's window: average its windows, take the surest, or read only the first "
    "(default: mean, or max for a multi-label model or a reranker)",
}
_EXPLAIN_FLAGS: dict[str, dict[str, Any]] = {
    "method": {
        "help": "auto runs shapley on a short text and ig on a long one; or lrp, shap, lime, or a registered one"
    },
    "label": {"help": "the class to explain (default: the predicted one), or a regression model's target"},
    "unit": {"choices": get_args(Unit), "help": "what gets a score"},
    "samples": {
        "type": int,
        "metavar": "N",
        "help": "the most rows a window (default: by length under auto, else 500)",
    },
    "scale": {
        "choices": get_args(Scale),
        "help": "for masking methods (default: value if the model gives one; else logit under auto, or probability)",
    },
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
    "counterfactual": {"action": "store_true", "help": "also find the fewest deletions that change the label"},
    "timeout": {"type": float, "metavar": "SECONDS", "help": "the deadline for one text"},
}


def add_device(parser: argparse.ArgumentParser, default: str | None = "auto") -> None:
    parser.add_argument("--device", choices=["auto", "cpu", "cuda"], default=default, help="(default: auto)")


def add_model(parser: argparse.ArgumentParser, default: str = DEFAULT_MODEL) -> None:
    parser.add_argument("--model", metavar="M", help=f"{_MODELS} (default: {default})")
    parser.add_argument("--url", help="ask a service, such as http://127.0.0.1:3000 or grpc://127.0.0.1:50051")
    add_device(parser)


def add_retries(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--retries", type=int, default=8, metavar="N", help="when the service is away (default: 8)")


def add_explain_options(parser: argparse.ArgumentParser) -> None:
    """A flag that is left out is None, so that the request's own default holds."""
    for name, flag in _EXPLAIN_FLAGS.items():
        default = ExplainRequest.model_fields[name].default
        help = flag["help"]
        if default is not None and default is not False:
            help += f" (default: {default})"
        parser.add_argument(f"--{name.replace('_', '-')}", default=None, **flag | {"help": help})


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
    """The request fields that flags gave."""
    flags = {name: getattr(args, name) for name in _EXPLAIN_FLAGS}
    return {name: value for name, value in flags.items() if value is not None}


def served_name(args: argparse.Namespace) -> str | None:
    """With `--url`, `--model` picks among the served models."""
    return args.model if args.url else None


def open_model(args: argparse.Namespace, default: str = DEFAULT_MODEL) -> "whyword.Model | Client":
    """For one request: a client of `--url`, or else the local `--model`."""
    if args.url:
        from whyword_client import Client

        return Client(args.url)
    return whyword.load(args.model or default, device=args.device)


@contextmanager
def workflow_model(args: argparse.Namespace) -> Iterator[dict[str, Any]]:
    """The keywords of a workflow that say which model runs, and where."""
    if not args.url:
        yield {"model": args.model or None, "device": args.device}
        return
    from whyword_client import Client

    with Client(args.url, timeout=None, retries=args.retries) as client:
        yield {"model": client, "served_model": args.model}


def require_torch() -> None:
    """Refuse a command that trains, where the train extra is not installed."""
    from whyword.bundles.store import has_torch

    if not has_torch():
        raise whyword.InvalidInput(
            'this needs the train extra: in the checkout, run pip install ".[train]"', code="missing_extra"
        )
