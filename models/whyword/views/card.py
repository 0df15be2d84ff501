"""An explanation as HTML without scripts. The web page builds the same elements for the same stylesheet."""

import re
from pathlib import Path

from whyword.data.overwriting import EXPLANATION_PAGE
from whyword.schema import Explanation, Interval, Prediction, ResolvedRationale, Word
from whyword.views.document import document, escape
from whyword.views.excerpts import is_long, strongest_excerpts

_BARS = 8
_OTHER_LABELS = 3
_SCALES = {"probability": "probability", "logit": "log-odds"}
_WITHOUT_A_CAPTION = "Each word's effect on the {}."


def save_card(explanation: Explanation, path: Path) -> None:
    """Write it as a page that needs no other file."""
    EXPLANATION_PAGE.write(path, document(card(explanation), title=f"whyword: {explanation.text[:60]}"))


def card(explanation: Explanation) -> str:
    """A fragment for `document.embedded` or `document.document`."""
    source = f"{explanation.provenance.model} · {explanation.method}"
    if windows := explanation.provenance.windows:
        source += f" · {explanation.settings.long_text} of {windows} windows"
    text = coloured_text(explanation)
    if is_long(explanation.words):
        whole = f'<div class="ww-long" tabindex="0" role="region" aria-label="The whole text">{text}</div>'
        text = f'{_excerpts(explanation.words)}<div class="ww-heading">The whole text</div>{whole}'
    notices = "".join(
        f'<div class="ww-notice"><b>Warning.</b> {_isolated(warning.message)} '
        f'<span class="ww-note">{escape(warning.code)}</span></div>'
        for warning in explanation.warnings
    )
    return (
        '<div class="ww-card">'
        f'<div class="ww-head">{_verdict(explanation.prediction)}<span class="ww-note">{escape(source)}</span></div>'
        f"<div>{text}{_legend(explanation)}</div>{notices}"
        f'<div class="ww-columns">{_bars(explanation)}{_agreement(explanation)}</div></div>'
    )


def coloured_text(explanation: Explanation) -> str:
    """The text, or the two of a pair, exactly as given, with each word's colour and the rationale's marks."""
    strongest = _strongest(explanation.words)
    rationale = explanation.rationale or ResolvedRationale()
    marked = set(rationale.span or [])
    places = {index: place for place, tie in enumerate(rationale.rank or [], start=1) for index in tie}
    texts = []
    for segment, source in enumerate(filter(None, (explanation.text, explanation.text_pair))):
        parts: list[str] = []
        end = 0
        for index, word in enumerate(explanation.words):
            if word.segment == segment and word.start < word.end:
                parts += escape(source[end : word.start]), _word(word, strongest, index in marked, places.get(index))
                end = word.end
        texts.append(f'<div class="ww-text" dir="auto">{"".join(parts)}{escape(source[end:])}</div>')
    return "".join(texts)


def _excerpts(words: list[Word]) -> str:
    strongest = _strongest(words)
    rows = []
    for indices in strongest_excerpts(words):
        parts = []
        for index in indices:
            follows_blank = index > indices[0] and words[index - 1].end < words[index].start
            parts.append(" " * follows_blank + _word(words[index], strongest, marked=False, place=None))
        rows.append(f'<div class="ww-excerpt" dir="auto">{"".join(parts)}</div>')
    return f'<div class="ww-excerpts"><div class="ww-heading">Strongest passages</div>{"".join(rows)}</div>'


def _strongest(words: list[Word]) -> float:
    return max(abs(word.score or 0) for word in words) or 1.0


def _word(word: Word, strongest: float, marked: bool, place: int | None) -> str:
    kind = "ww-unread" if word.score is None else _side(word.score)
    title = "not read by the model" if word.score is None else f"{_score(word)}, the model's number {word.rank}"
    rank = "" if place is None else f' data-rank="{place}"'
    return (
        f'<span class="ww-word {kind}{" ww-marked" * marked}" style="--strength:{abs(word.score or 0) / strongest:.3f}"'
        f' title="{title}"{rank}>{escape(word.text)}</span>'
    )


def _verdict(prediction: Prediction) -> str:
    chosen = prediction.labels if prediction.labels is not None else [prediction.label]
    ordered = sorted(prediction.probabilities.items(), key=lambda item: -item[1])
    named = {label: f"<bdi>{escape(label)}</bdi> {probability:.1%}" for label, probability in ordered}
    parts = [f"<b>{named[label]}</b>" for label in chosen] or ["<b>no label</b>"]
    parts += [f'<span class="ww-note">{named[label]}</span>' for label in named if label not in chosen][:_OTHER_LABELS]
    return f'<div class="ww-verdict">{" ".join(parts)}</div>'


def _legend(explanation: Explanation) -> str:
    keys = [
        f'<span class="ww-word ww-for">for <bdi>{escape(explanation.label)}</bdi></span>',
        '<span class="ww-word ww-against">against</span>',
    ]
    if any(word.score is None for word in explanation.words):
        keys.append('<span class="ww-word ww-unread">not read by the model</span>')
    if explanation.rationale and explanation.rationale.span:
        keys.append('<span class="ww-word ww-marked">marked</span>')
    if explanation.rationale and explanation.rationale.rank:
        keys.append('<span class="ww-word" data-rank="1">ranked</span>')
    return f'<div class="ww-legend ww-note">{" ".join(keys)}</div>'


def _bars(explanation: Explanation) -> str:
    ranked = sorted(explanation.words, key=lambda word: word.rank or 0)
    top = [(word, word.score, word.error or 0) for word in ranked if word.score is not None][:_BARS]
    low = min([0, *(score - error for _, score, error in top)])
    width = max([0, *(score + error for _, score, error in top)]) - low or 1

    def stretch(kind: str, *ends: float) -> str:
        return _stretch(kind, (min(ends) - low) / width, (max(ends) - low) / width)

    rows = []
    for word, score, error in top:
        whisker = stretch("ww-whisker", score - error, score + error) if error else ""
        rows.append(
            f'<div class="ww-row" role="listitem"><bdi class="ww-name">{escape(word.text)}</bdi> '
            f'<div class="ww-track">{stretch(f"ww-bar {_side(score)}", 0, score)}{stretch("ww-axis", 0)}{whisker}</div>'
            f'<span class="ww-number">{_score(word)}</span></div>'
        )
    meaning = explanation.caption or _WITHOUT_A_CAPTION.format(_SCALES[explanation.settings.scale])
    note = meaning + " Whiskers are one standard error." * any(error for _, _, error in top)
    return (
        f'<div><div class="ww-heading">Top {explanation.settings.unit}s</div>'
        f'<div class="ww-bars" role="list">{"".join(rows)}</div><div class="ww-note">{note}</div></div>'
    )


def _agreement(explanation: Explanation) -> str:
    if not (agreed := explanation.agreement):
        return ""
    auc = "How often a marked word outscores an unmarked one."
    rbo = f"How far the ranking matches the model's top {explanation.settings.top_k}. First places count most."
    return (
        '<div><div class="ww-heading">Agreement with the rationale</div>'
        f"{_metric('ROC AUC', agreed.roc_auc, agreed.roc_auc_interval, auc)}"
        f"{_metric('RBO_EXT', agreed.rbo_ext, agreed.rbo_ext_interval, rbo)}</div>"
    )


def _metric(name: str, value: float | None, interval: Interval | None, meaning: str) -> str:
    figure = "undefined" if value is None else f'<b class="ww-number">{value:.2f}</b>'
    spread = f" 95% interval: {interval.low:.2f} to {interval.high:.2f}." if interval else ""
    return (
        f'<div class="ww-metric"><div class="ww-head"><span>{name}</span> {figure}</div>'
        f'<div class="ww-track ww-meter">{_stretch("ww-fill", 0, value or 0)}</div>'
        f'<div class="ww-note">{meaning}{spread}</div></div>'
    )


def _isolated(message: str) -> str:
    """Messages quote the user's words, and right-to-left ones would reorder the sentence around them."""
    parts = map(escape, re.split(r"(?<= )('[^']+')", message))
    return "".join(f"<bdi>{part}</bdi>" if place % 2 else part for place, part in enumerate(parts))


def _stretch(kind: str, start: float, end: float) -> str:
    return f'<span class="{kind}" style="--from:{start:.4f};--to:{end:.4f}"></span>'


def _side(score: float) -> str:
    return "ww-against" if score < 0 else "ww-for"


def _score(word: Word) -> str:
    return f"{word.score:+.3f}".replace("-", "−") + ("" if word.error is None else f" ± {word.error:.3f}")
