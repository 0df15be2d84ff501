"""An audit with its reports, as `whyword audit` and experiments write them."""

import logging
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from whyword.data.clashes import require_apart
from whyword.data.overwriting import AUDIT_FIGURES, AUDIT_PAGE, OutputKind
from whyword.errors import InvalidInput
from whyword.evaluation.audit import Audit, audit
from whyword.views.report import report
from whyword.workflows.batches.record import RECORD_SUFFIX

log = logging.getLogger("whyword")


def audit_to_files(
    results: Sequence[Path], *, html: Path | None, json: Path | None, against: Sequence[Path] = (), **options: Any
) -> Audit:
    """Audit result files, with the `options` of `audit`. Both outputs are checked before the work."""
    require_apart([html, json], [*results, *against])
    if html:
        _require_room(html, AUDIT_PAGE)
    if json:
        _require_room(json, AUDIT_FIGURES)
    figures = audit(results, against=against, **options)
    if json:
        AUDIT_FIGURES.write(json, figures.model_dump_json(indent=2) + "\n")
    if html:
        AUDIT_PAGE.write(html, report(figures))
        log.info("Wrote %s", html)
    return figures


def _require_room(path: Path, kind: OutputKind) -> None:
    if path.suffix.lower() in (".jsonl", RECORD_SUFFIX):  # An easy slip, which a later batch would trip over.
        raise InvalidInput(f"{path} is named like a result file or its record; name another output")
    kind.require_room(path)
