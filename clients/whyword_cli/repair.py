"""`whyword repair`."""

import argparse
import logging
import shlex
from pathlib import Path
from typing import TYPE_CHECKING

from whyword.errors import InvalidInput
from whyword.views.flags import flag, path_argument
from whyword_cli import layout, options, terminal

if TYPE_CHECKING:
    from whyword_training.repair.comparison import Comparison, OldAndNew

log = logging.getLogger("whyword")

_HELD_OUT_TABLE = "HELD_OUT_TABLE"
_TRAINING_FLAGS = ("epochs", "learning_rate", "batch_size", "hold_out")
_FLAGS_OF_DEBUG = (
    *(f"{field}_column" for field in layout.TEXT_COLUMNS),
    *("gold_map", "skip_columns", "encoding", "sheet", "format", "default_language"),
)


def register(commands: options.Commands) -> None:
    repair = commands.add_parser(
        "repair",
        help="train a model further, so that some words stop mattering or it attends to rationales",
        epilog="Run the same command again to resume.",
    )
    repair.add_argument("table", type=Path, metavar="TABLE", help="texts, best with labels, such as the training data")
    repair.add_argument("output", type=Path, metavar="OUT", help="a new folder, which --model then takes")
    repair.add_argument("--model", metavar="M", help="a checkpoint or adapter folder, a hub id or an embedded name")
    repair.add_argument(
        "--ignore",
        nargs="+",
        action="extend",
        default=[],
        metavar="WORD",
        help="words or phrases to stop mattering",
    )
    repair.add_argument("--rationales", action="store_true", help="teach it to attend to the table's marked words")
    repair.add_argument(
        "--table-only", action="store_true", help="train nothing, and write an edited table to the new file OUT"
    )
    repair.add_argument("--epochs", type=int, metavar="N", help="(default: 1, or more for a small table)")
    repair.add_argument("--learning-rate", type=float, metavar="N", help="(default: by the model's width and kind)")
    repair.add_argument("--batch-size", type=int, metavar="N", help="(default: 16)")
    repair.add_argument("--seed", type=int, default=0, metavar="N", help="(default: 0)")
    repair.add_argument(
        "--hold-out",
        type=float,
        metavar="SHARE",
        help="rows to compare old and new on, and not train on (default: 0.2, and at most 500 texts)",
    )
    options.add_device(repair)
    layout.add_source_flags(repair)
    layout.add_flags(repair, [*layout.TEXT_COLUMNS, *layout.RATIONALE_COLUMNS])
    repair.set_defaults(run=_run)


def _run(args: argparse.Namespace) -> None:
    if args.table_only:
        _write_table(args)
    else:
        _repair(args)


def _write_table(args: argparse.Namespace) -> None:
    from whyword_training.repair import write_edited_table

    if args.rationales or any(getattr(args, name) is not None for name in _TRAINING_FLAGS):
        raise InvalidInput("--table-only trains nothing; leave out --rationales and the flags for training")
    reading = layout.reading_options(args)
    edited = write_edited_table(args.table, args.output, ignore=args.ignore, seed=args.seed, **reading)
    log.info(
        "%s holds all %d rows. The words stood in %d, and now stand in %d, of every label alike. Train on it",
        args.output,
        edited.rows,
        edited.had_phrase,
        edited.have_phrase,
    )


def _repair(args: argparse.Namespace) -> None:
    from whyword_training.repair import repair

    if not args.model:
        raise InvalidInput("name the model to repair, or give --table-only", field="model")
    training = {name: getattr(args, name) for name in _TRAINING_FLAGS}
    comparison = repair(
        args.table,
        args.output,
        model=args.model,
        ignore=args.ignore,
        rationales=args.rationales,
        seed=args.seed,
        device=args.device,
        **training,
        **layout.reading_options(args),
    )
    if comparison.rows:
        _show(comparison)
    terminal.say(f"Prove it, with a {_HELD_OUT_TABLE} that neither model was trained on:")
    print(shlex.join(_proof(args)))  # rich would fold a long command.


def _show(comparison: "Comparison") -> None:
    from whyword.views.grids import Grid, interval, percent

    figures: list[tuple[str, OldAndNew | None]] = [
        ("right, as they are", comparison.accuracy),
        ("right, with the words deleted", comparison.neutral_accuracy),
    ]
    for insertion in comparison.insertions:
        figures.append((f"flipped by inserting “{insertion.phrase}”", insertion.flips))
        figures.append(("  by control words", insertion.control_flips))
    figures.append(("flipped by deleting the rationale", comparison.flips_without_rationale))
    figures.append(("flipped by deleting all else", comparison.flips_with_rationale_alone))
    rows = [[name, f"{both.old.count:,}", interval(both.old), interval(both.new)] for name, both in figures if both]
    title = f"{comparison.rows:,} rows that the repair did not train on, in percent with 95% intervals"
    terminal.show_grid(Grid(["", "texts", "old", "new"], rows), title)
    if comparison.agreement:
        where = " once the words are deleted" if comparison.insertions else ""
        terminal.say(f"Old and new agree on {percent(comparison.agreement.mean)}% of them{where}.")


def _proof(args: argparse.Namespace) -> list[str]:
    """The words of the `debug` command that compares old and new. The table that was trained on could prove nothing."""
    command = ["whyword", "debug", _HELD_OUT_TABLE, "--model", _as_folder(args.output)]
    command += flag("--against", [args.model]) + flag("--ignore", args.ignore)
    command += flag("--labels", [str(args.joined)] if args.joined else [])
    for name in _FLAGS_OF_DEBUG:
        value = getattr(args, name)
        if value is not None:
            command += flag("--" + name.replace("_", "-"), value if isinstance(value, list) else [str(value)])
    return command


def _as_folder(path: Path) -> str:
    """A folder that is called like an embedded model is that model, unless it is written as a path."""
    from whyword.bundles.store import embedded_names

    return f"./{path}" if str(path) in embedded_names() else path_argument(path)
