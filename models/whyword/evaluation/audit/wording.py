"""The phrases that an audit's sentences share."""

from collections.abc import Iterable, Mapping

from whyword.evaluation.audit.report import NAMES


def listed(items: Iterable[str], last: str = "and") -> str:
    *others, final = items
    return f"{', '.join(others)} {last} {final}" if others else final


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def capitalised(phrase: str) -> str:
    return phrase[:1].upper() + phrase[1:]


def points(fraction: float) -> str:
    return f"{100 * abs(fraction):.1f} points"


def language_name(language: str | None) -> str:
    return language or "texts without a language"


def metric_names(metrics: Iterable[str], last: str = "and") -> str:
    return listed((NAMES[metric] for metric in metrics), last)


def with_text_counts(counts: Mapping[str, int]) -> str:
    """As in "en (3 texts) and da (1 text)"."""
    return listed(f"{name} ({counted(count, 'text')})" for name, count in counts.items())


def grouped_by_phrase(phrases: Mapping[str, str]) -> dict[str, list[str]]:
    """From a phrase for each subject, the subjects that share each phrase, so that it is said once."""
    subjects: dict[str, list[str]] = {}
    for subject, phrase in phrases.items():
        subjects.setdefault(phrase, []).append(subject)
    return subjects
