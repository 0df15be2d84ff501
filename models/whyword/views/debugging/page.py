"""The report as HTML that loads nothing, runs no script, and folds nothing away that print would lose."""

from pathlib import Path
from typing import NamedTuple

from whyword.data.overwriting import DEBUG_PAGE
from whyword.evaluation.audit.wording import counted
from whyword.evaluation.debugging.report import DebugReport, Gate
from whyword.views.coloured_text import legend_of
from whyword.views.debugging import names, tables
from whyword.views.debugging.confident_errors import shown_error
from whyword.views.debugging.effects import word_sections
from whyword.views.debugging.findings import findings
from whyword.views.debugging.next_steps import next_steps
from whyword.views.document import all_styles, render, render_page
from whyword.views.gate_colour import gate_colour

_STYLESHEETS = ("report.css", "debugging.css")


class _GateCard(NamedTuple):
    verdict: str
    colour: str
    old: str
    changes: tables.Table


def report_page(report: DebugReport) -> str:
    """The whole page."""
    return render_page("debugging/page.html", *_STYLESHEETS, **_values(report))


def notebook_report(report: DebugReport) -> str:
    """The same as a fragment that brings its own styles."""
    return render("debugging/notebook.html", css=all_styles(*_STYLESHEETS), **_values(report))


def save_report(report: DebugReport, path: Path) -> None:
    """Write the page, unless another kind of file is in the way."""
    DEBUG_PAGE.write(path, report_page(report))


def _values(report: DebugReport) -> dict[str, object]:
    """What `templates/debugging/report.html` needs."""
    errors = [shown_error(error, multi_label=report.multi_label) for error in report.errors]
    return {
        "report": report,
        "subject": _subject(report),
        "gate": _gate_card(report.gate) if report.gate else None,
        "findings": findings(report),
        "warnings": _warnings(report),
        "word_sections": word_sections(report),
        "overall": tables.overall(report),
        "label_table": tables.by_label(report),
        "slice_tables": tables.by_slice(report),
        "errors": errors,
        "legend": legend_of(text for error in errors for text in error.texts),
        "steps": next_steps(report),
    }


def _subject(report: DebugReport) -> str:
    table = "" if report.table is None else f" of {names.name(Path(report.table).name)}"
    return f"The model {names.name(report.debugged)}, on {counted(report.rows, 'row')}{table}."


def _warnings(report: DebugReport) -> list[str]:
    """The first finding already says that a run is unfinished."""
    return [names.with_names_isolated(warning.message) for warning in report.warnings if warning.code != "unfinished"]


def _gate_card(gate: Gate) -> _GateCard:
    verdict = names.with_names_isolated(gate.verdict)
    return _GateCard(verdict, gate_colour(gate), names.name(gate.old), tables.changes(gate))
