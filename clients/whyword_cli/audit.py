"""`whyword audit`."""

import argparse
import logging
from pathlib import Path
from typing import TYPE_CHECKING

from whyword.data.overwriting import AUDIT_FIGURES, AUDIT_PAGE
from whyword.errors import InvalidInput
from whyword_cli import audit_summary, options

if TYPE_CHECKING:
    from whyword.evaluation.audit import Audit

log = logging.getLogger("whyword")


def register(commands: options.Commands) -> None:
    audit = commands.add_parser(
        "audit",
        help="is a model equally right for the right reasons in every language?",
        epilog="The exit status is 1 when the gate fails.",
    )
    audit.add_argument("results", type=Path, nargs="+", metavar="RESULTS.jsonl", help="the output of `whyword batch`")
    audit.add_argument("--html", type=Path, metavar="FILE", help="write a report that needs no other file")
    audit.add_argument("--json", type=Path, metavar="FILE", help="write every figure, unrounded")
    audit.add_argument(
        "--against", type=Path, action="append", default=[], metavar="OLD.jsonl", help="gate on the change from these"
    )
    audit.add_argument("--margin", type=float, default=0.01, help="the drop that the gate allows (default: 0.01)")
    audit.add_argument("--alpha", type=float, default=0.05, help="the most chance of a false alarm (default: 0.05)")
    audit.add_argument("--seed", type=int, default=0, metavar="N", help="for the bootstrap (default: 0)")
    audit.set_defaults(run=_audit)


def _audit(args: argparse.Namespace) -> int:
    from whyword.evaluation.audit import audit

    options.require_apart([args.html, args.json], [*args.results, *args.against])
    for path, kind in (args.html, AUDIT_PAGE), (args.json, AUDIT_FIGURES):
        if path and path.suffix.lower() in (".jsonl", ".run"):  # An easy slip, which a later batch would trip over.
            raise InvalidInput(f"{path} is named like a result file or its record; name another output")
        if path:
            kind.require_room(path)
    found = audit(args.results, against=args.against, margin=args.margin, alpha=args.alpha, seed=args.seed)
    write(found, html=args.html, json=args.json)
    audit_summary.show(found)
    return 1 if found.gate and not found.gate.passed else 0


def write(found: "Audit", *, html: Path | None, json: Path | None) -> None:
    from whyword.views.report import report

    if json:
        AUDIT_FIGURES.write(json, found.model_dump_json(indent=2) + "\n")
    if html:
        AUDIT_PAGE.write(html, report(found))
        log.info("Wrote %s", html)
