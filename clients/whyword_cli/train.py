"""`whyword train` and `whyword export`."""

import argparse
import logging
from dataclasses import replace
from pathlib import Path

from whyword.data.tables import Layout
from whyword.errors import InvalidInput
from whyword_cli import layout, options
from whyword_training.recipe import FULL, LORA

log = logging.getLogger("whyword")

_RECIPE_FLAGS = {"epochs": int, "learning_rate": float, "batch_size": int, "max_tokens": int, "seed": int}


def register(commands: options.Commands) -> None:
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
    for name, kind in _RECIPE_FLAGS.items():
        full, lora = getattr(FULL, name), getattr(LORA, name)
        shown = "the model's window" if full is None else full
        default = f"(default: {shown}{'' if full == lora else f', or {lora} with --lora'})"
        train.add_argument(f"--{name.replace('_', '-')}", type=kind, metavar="N", help=default)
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

    export = commands.add_parser("export", help="write a model's bundle, and check it against torch")
    export.add_argument("model", metavar="MODEL", help="a checkpoint or adapter folder, a hub id or an embedded name")
    export.add_argument("output", type=Path, metavar="BUNDLE", help="a new folder")
    export.add_argument("--tolerance", type=float, default=1e-4, help="the largest error of a logit (default: 1e-4)")
    export.add_argument("--allow-pickle", action="store_true", help="read weights from a .bin file that you trust")
    export.set_defaults(run=_export)


def _train(args: argparse.Namespace) -> None:
    from whyword.data.corpora.questions import read_questions
    from whyword.data.examples import read_examples

    given = {name: value for name in (*_RECIPE_FLAGS, "lora_rank") if (value := getattr(args, name)) is not None}
    recipe = replace(LORA if args.lora or "lora_rank" in given else FULL, **given)
    run = {
        "base": args.base,
        "output": args.output,
        "recipe": recipe,
        "device": args.device,
        "held_out": args.hold_out,
    }
    if args.hold_out and args.phrases:
        raise InvalidInput(
            "--phrases would train on parts of the sentences that --hold-out keeps back; give one of them"
        )
    if args.task == "choice":
        if args.phrases or layout.from_flags(args) != Layout(skip=[], annotators=[]):
            raise InvalidInput("--phrases and the flags for reading a table are for --task classify; leave them out")
        questions = read_questions([args.data], subset=args.subset, max_options=args.max_options, seed=recipe.seed)
        options.require_torch()
        from whyword_training.finetune import finetune_choice

        finetune_choice(questions, **run)
        log.info('Try it: whyword choose --model %s "your question" "an option" "another"', args.output)
        return
    if args.subset is not None or args.max_options is not None:
        raise InvalidInput("--subset and --max-options are for questions; give --task choice, or leave them out")
    examples = read_examples(args.data, phrases=args.phrases, seed=recipe.seed, layout=layout.from_flags(args))
    options.require_torch()
    from whyword_training.finetune import finetune

    finetune(examples, **run)
    log.info('Try it: whyword explain --model %s "your text"', args.output)


def _export(args: argparse.Namespace) -> None:
    options.require_torch()
    from whyword_training.export import export

    error = export(args.model, args.output, tolerance=args.tolerance, allow_pickle=args.allow_pickle)
    log.info("Wrote %s. Its logits are within %.1e of torch's", args.output, error)
