"""What `print` shows of an audit: each run's main figures and findings, the gate's verdict, and the warnings."""

from whyword.evaluation.audit.report import METRIC_NAMES, METRICS, Audit, Group
from whyword.evaluation.audit.wording import counted
from whyword.views import grids
from whyword.views.findings import findings
from whyword.views.plain import warning_lines
from whyword.views.strings import one_printable_line


def audit_text(audit: Audit) -> str:
    """It has a line for each language of each run, and does not grow with the number of texts."""
    lines = []
    for run, groups in grids.by_run(audit).items():
        lines.append(one_printable_line(f"{run.model}, {run.method}. {grids.caption(groups)}"))
        details = [*map(_main_figures, groups), *findings(audit, groups)]
        lines += ["  " + one_printable_line(detail) for detail in details]
    if audit.gate:
        verdict = audit.gate.verdict or ("The gate passes." if audit.gate.passed else "The gate fails.")
        lines.append(one_printable_line(verdict))
    return "\n".join(lines + warning_lines(audit.warnings))


def _main_figures(group: Group) -> str:
    phrases = [counted(group.count, "text")]
    for metric in METRICS:
        if figure := group.figure(metric):
            phrases.append(f"{METRIC_NAMES[metric]} {grids.figure(figure, group.count)}")
    return f"{grids.language(group)}: {', '.join(phrases)}"
