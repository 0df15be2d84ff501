"""`whyword audit`."""

import argparse
from pathlib import Path

from whyword_cli import audit_summary, options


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
    from whyword.workflows.auditing import audit_to_files

    audit = audit_to_files(
        args.results,
        html=args.html,
        json=args.json,
        against=args.against,
        margin=args.margin,
        alpha=args.alpha,
        seed=args.seed,
    )
    audit_summary.show(audit)
    return 1 if audit.gate and not audit.gate.passed else 0
