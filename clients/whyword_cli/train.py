"""`whyword train` and `whyword export`."""

import argparse
import logging
from dataclasses import replace
from pathlib import Path

from whyword.data.tables import Layout
from whyword.errors import InvalidInput
from whyword_cli import layout, options
from whyword_training.recipe import FULL, LORA, Recipe

log = logging.getLogger("whyword")

_RECIPE_FLAGS = {"epochs": int, "learning_rate": float, "batch_size": int, "max_tokens": int, "seed": int}


def register(commands: options.Commands) -> None:
    _register_train(commands)
    _register_export(commands)


def _register_train(commands: options.Commands) -> None:
    train = commands.add_parser(
        "train", help="fine-tune a model on labelled texts or questions", epilog="Run the same command again to resume."
    )
    train.add_argument("data", type=Path, metavar="DATA", help="texts with labels, SST's trees, or questions")
    train.add_argument("output", type=Path, metavar="OUTPUT", help="a new folder, which --model then takes")
    train.add_argument(
        "--task", choices=["classify", "choice"], default="classify", help="choice also takes MCP (default: classify)"
    )
    train.add_argument("--base", default="xlmr", help="xlmr (the default), mbert, a folder or a hub id")
    train.add_argument("--lora", action="store_true", help="train a small adapter, and not every weight")
    train.add_argument("--lora-rank", type=int, metavar="N", help=f"implies --lora (default: {LORA.lora_rank})")
    for name, number_type in _RECIPE_FLAGS.items():
        train.add_argument(f"--{name.replace('_', '-')}", type=number_type, metavar="N", help=_default_help(name))
    train.add_argument("--phrases", type=int, default=0, metavar="N", help="from trees, add this many short phrases")
    train.add_argument(
        "--hold-out",
        type=float,
        default=0,
        metavar="SHARE",
        help="such as 0.1: rows to measure accuracy on, and not train on",
    )
    options.add_question_flags(train)
    options.add_device(train)
    layout.add_flags(train, ("text", "text_pair", "label"))
    train.set_defaults(run=_train)


def _register_export(commands: options.Commands) -> None:
    export = commands.add_parser("export", help="write a model's bundle, and check it against torch")
    export.add_argument("model", metavar="MODEL", help="a checkpoint or adapter folder, a hub id or an embedded name")
    export.add_argument("output", type=Path, metavar="BUNDLE", help="a new folder")
    export.add_argument("--tolerance", type=float, default=1e-4, help="the largest error of a logit (default: 1e-4)")
    export.add_argument("--allow-pickle", action="store_true", help="read weights from a .bin file that you trust")
    export.set_defaults(run=_export)


def _default_help(name: str) -> str:
    """The help for a setting of the recipe."""
    full_default = getattr(FULL, name)
    lora_default = getattr(LORA, name)
    if full_default is None:
        return "(default: the model's window)"
    if full_default == lora_default:
        return f"(default: {full_default})"
    return f"(default: {full_default}, or {lora_default} with --lora)"


def _recipe(args: argparse.Namespace) -> Recipe:
    flags = {name: getattr(args, name) for name in (*_RECIPE_FLAGS, "lora_rank")}
    changes = {name: value for name, value in flags.items() if value is not None}
    uses_lora = args.lora or args.lora_rank is not None
    return replace(LORA if uses_lora else FULL, **changes)


def _train(args: argparse.Namespace) -> None:
    if args.task == "choice":
        _train_chooser(args)
    else:
        _train_classifier(args)


def _train_classifier(args: argparse.Namespace) -> None:
    from whyword_training.train import train_classifier

    if args.subset is not None or args.max_options is not None:
        raise InvalidInput("--subset and --max-options are for questions; give --task choice, or leave them out")
    options.require_torch()
    train_classifier(
        args.data,
        args.output,
        base=args.base,
        recipe=_recipe(args),
        device=args.device,
        held_out=args.hold_out,
        phrases=args.phrases,
        layout=layout.from_flags(args),
    )
    log.info('Try it: whyword explain --model %s "your text"', args.output)


def _train_chooser(args: argparse.Namespace) -> None:
    from whyword_training.train import train_chooser

    has_table_flags = layout.from_flags(args) != Layout(skip=[], annotators=[])
    if args.phrases or has_table_flags:
        raise InvalidInput("--phrases and the flags for reading a table are for --task classify; leave them out")
    options.require_torch()
    train_chooser(
        args.data,
        args.output,
        base=args.base,
        recipe=_recipe(args),
        device=args.device,
        held_out=args.hold_out,
        subset=args.subset,
        max_options=args.max_options,
    )
    log.info('Try it: whyword choose --model %s "your question" "an option" "another"', args.output)


def _export(args: argparse.Namespace) -> None:
    options.require_torch()
    from whyword_training.export import export

    largest_error = export(args.model, args.output, tolerance=args.tolerance, allow_pickle=args.allow_pickle)
    log.info("Wrote %s. Its logits are within %.1e of torch's", args.output, largest_error)
