"""`whyword calibrate`."""

import argparse
import logging
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING

import whyword
from whyword.data.overwriting import CALIBRATOR
from whyword.schema import Failure
from whyword_cli import batch, layout, options
from whyword_cli.terminal import printable

if TYPE_CHECKING:
    from whyword.evaluation.calibration import Measures

log = logging.getLogger("whyword")


def register(commands: options.Commands) -> None:
    calibrate = commands.add_parser(
        "calibrate",
        help="learn which words people would mark and rank",
        epilog="Rows that share an id, such as translations, are never split between fitting and testing.",
    )
    calibrate.add_argument("data", type=Path, metavar="DATA", help="rows as for `whyword batch`, each with a rationale")
    calibrate.add_argument("--model", default=whyword.DEFAULT_MODEL, metavar="M", help=options.MODEL_HELP)
    options.add_device(calibrate)
    calibrate.add_argument("--method", help="whose scores Platt scaling gets (default: lrp if it can, else auto)")
    calibrate.add_argument("--samples", type=int, metavar="N", help="that method's budget (default: its own)")
    calibrate.add_argument("--seed", type=int, default=0, metavar="N", help="for the folds and the method (default: 0)")
    calibrate.add_argument(
        "--output",
        type=Path,
        metavar="FOLDER",
        help="for calibrator.json (default: your model's folder, or the data folder)",
    )
    calibrate.add_argument("--dry-run", action="store_true", help="measure, and write nothing")
    batch.add_source_flags(calibrate)
    layout.add_flags(calibrate, [column for column in batch.COLUMNS if column not in ("label", "options")])
    calibrate.set_defaults(run=_calibrate)


def _calibrate(args: argparse.Namespace) -> None:
    from tqdm import tqdm

    from whyword.evaluation import calibration
    from whyword.tasks import calibrate
    from whyword.workflows.batches import BatchItems

    items = BatchItems(args.data, samples=args.samples, seed=args.seed, **batch.source_options(args))
    items.require_clear_unit()
    model = whyword.load(args.model, device=args.device)
    file = None if args.dry_run else _output_file(model, args.output)
    method = args.method or ("lrp" if "lrp" in model.classifier.methods else "auto")
    texts = []
    for item in items:
        if isinstance(item.request, Failure):
            raise whyword.InvalidInput(f"{item.place}: {item.request.error.message}", code=item.request.error.code)
        request, tags = item.request.model_copy(update={"method": method, "label": None}), item.tags
        group = request.text if tags["id"] is None else tags["id"]
        gold = None if tags["gold"] is None else str(tags["gold"])
        texts.append(calibrate.Annotated(request, item.place, group, tags["language"] or "all", gold))

    samples = list(tqdm(calibrate.samples(model.classifier, texts), total=len(texts), unit="text", disable=None))
    calibrator = calibrate.fit(model.classifier, samples, method)
    _show(calibration.measure(samples, seed=args.seed), method)
    if file:
        calibrator.write(file)
        log.info("Wrote %s. It predicts what people mark, and is not the model's reason", file)


def _output_file(model: "whyword.Model", folder: Path | None) -> Path:
    from whyword.bundles import bundle, calibrators

    fingerprint = model.info().fingerprint
    home = calibrators.home(model.location, fingerprint)
    file = folder / bundle.CALIBRATOR if folder else home
    CALIBRATOR.require_room(file)
    if calibrators.is_of_another_model(file, model.location, fingerprint):
        raise whyword.InvalidInput(f"{file} belongs to another model; name another --output", code="output_exists")
    return file


def _show(measures: Mapping[str, "Measures"], method: str) -> None:
    from rich.console import Console
    from rich.table import Table

    def show(title: str, rows: dict[str, list[float | None]]) -> None:
        table = Table(title, *map(printable, measures), "mean", box=None, pad_edge=False)
        for name, values in rows.items():
            known = [value for value in values if value is not None]
            mean = sum(known) / len(known) if known else None
            table.add_row(name, *("-" if value is None else f"{100 * value:.1f}" for value in (*values, mean)))
        Console(markup=False, emoji=False).print(table, "", sep="")

    each = measures.values()
    inputs = dict.fromkeys(name for measured in each for name in measured.platt)
    show(
        f"Platt on {method}: word accuracy, held-out fifth",
        {name: [m.platt.get(name) for m in each] for name in inputs},
    )
    show(
        "The calibrator, cross-validated",
        {
            "highlight, ROC AUC": [m.roc_auc for m in each],
            "highlight, word accuracy": [m.accuracy for m in each],
            "marking nothing, word accuracy": [m.unmarked for m in each],
            "keyword, RBO_EXT": [m.rbo_ext for m in each],
        },
    )
