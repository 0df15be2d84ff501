"""The phrases that an audit's sentences share."""

from collections.abc import Iterable, Mapping

from whyword.evaluation.audit.report import METRIC_NAMES


def listed(items: Iterable[str], last: str = "and") -> str:
    """As in "en, da and it". There must be at least one item."""
    *others, final = items
    return f"{', '.join(others)} {last} {final}" if others else final


def counted(count: int, noun: str) -> str:
    """As in "1 text" and "1,200 texts"."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def capitalised(phrase: str) -> str:
    """Unlike `str.capitalize`, it leaves the other letters alone, as in "Token F1"."""
    return phrase[:1].upper() + phrase[1:]


def points(fraction: float) -> str:
    """The size of a difference in percentage points: -0.031 is "3.1 points"."""
    return f"{100 * abs(fraction):.1f} points"


def language_name(language: str | None) -> str:
    """The language's code, or a phrase that can stand in its place in a sentence."""
    return language or "texts without a language"


def metric_names(metrics: Iterable[str], last: str = "and") -> str:
    """As in "accuracy and ROC AUC"."""
    return listed((METRIC_NAMES[metric] for metric in metrics), last)


def with_text_counts(counts: Mapping[str, int]) -> str:
    """As in "en (3 texts) and da (1 text)"."""
    return listed(f"{name} ({counted(count, 'text')})" for name, count in counts.items())


def grouped_by_phrase(phrases: Mapping[str, str]) -> dict[str, list[str]]:
    """From a phrase for each subject, the subjects that share each phrase, so that it is said once."""
    subjects: dict[str, list[str]] = {}
    for subject, phrase in phrases.items():
        subjects.setdefault(phrase, []).append(subject)
    return subjects
