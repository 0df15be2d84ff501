"""How well a text's word scores agree with a person's rationale."""

from collections.abc import Iterable, Sequence

import numpy as np

from whyword.arrays import Floats, Ints
from whyword.evaluation.rbo import rbo_ext
from whyword.methods.normalise import ranks
from whyword.schema import Agreement, Interval, Notice, ResolvedRationale


def roc_auc(rank: Ints, span: Sequence[int]) -> float | None:
    """The chance that a marked word outranks an unmarked one, a tie counting half. None if all or none are marked."""
    marked = np.zeros(len(rank), bool)
    marked[list(span)] = True
    if marked.all() or not marked.any():
        return None
    others = np.sort(rank[~marked])
    above = np.searchsorted(others, rank[marked], "left") + np.searchsorted(others, rank[marked], "right")
    return float(1 - above.mean() / 2 / len(others))


def top_words(rank: Ints, top_k: int) -> list[list[int]]:
    """The tie groups that begin within `top_k`, strongest first. One that crosses it is kept whole."""
    groups: dict[int, list[int]] = {}
    for index in np.flatnonzero(rank <= top_k).tolist():
        groups.setdefault(int(rank[index]), []).append(index)
    return [groups[place] for place in sorted(groups)]


def measure(
    importance: Floats, rationale: ResolvedRationale, *, rbo_p: float, top_k: int, draws: Iterable[Floats] = ()
) -> tuple[Agreement, list[Notice]]:
    """Compare `importance`, [words], with the rationale. A word that was not read is NaN, and is left out of both.

    `draws`, each [words], are other importances that are as plausible, and give 95% intervals.
    """
    read = np.flatnonzero(~np.isnan(importance))
    rationale = among(rationale, read.tolist())
    which = "word" if len(read) == len(importance) else "word that the model read"

    def metrics(scores: Floats) -> tuple[float | None, float | None]:
        rank = ranks(scores[read])
        rbo = rbo_ext(rationale.rank, top_words(rank, top_k), rbo_p) if rationale.rank else None
        return rbo, roc_auc(rank, rationale.span or [])

    rbo, auc = metrics(importance)
    drawn = [metrics(draw) for draw in draws]
    agreement = Agreement(
        rbo_ext=rbo,
        roc_auc=auc,
        rbo_ext_interval=_interval(rbo, [value for value, _ in drawn]),
        roc_auc_interval=_interval(auc, [value for _, value in drawn]),
    )
    reasons = []
    if rbo is None:
        reasons.append(f"rbo_ext is undefined, since the rationale ranks no {which}")
    if auc is None:
        reasons.append(
            f"roc_auc is undefined, since the rationale's span marks {'every' if rationale.span else 'no'} {which}"
        )
    return agreement, [Notice(code="undefined_metric", message=reason) for reason in reasons]


def among(rationale: ResolvedRationale, kept: list[int]) -> ResolvedRationale:
    """The rationale as indices into the `kept` words."""
    place = {word: index for index, word in enumerate(kept)}

    def within(indices: list[int]) -> list[int]:
        return [place[index] for index in indices if index in place]

    return ResolvedRationale(
        span=rationale.span and within(rationale.span),
        rank=rationale.rank and [tie for tie in map(within, rationale.rank) if tie],
    )


def by_chance(words: int, rationale: ResolvedRationale, *, rbo_p: float, top_k: int) -> Agreement:
    """The exact mean agreement of the orders of `words` words."""
    rbo = None
    if rationale.rank:
        # RBO is linear in the overlaps, and on average the first a and b items of two lists share a·b/words.
        short, long = sorted((min(top_k, words), sum(map(len, rationale.rank))))
        depths = np.arange(1, long + 1)
        agreements = np.where(depths <= short, depths, short + short * (depths - short) / depths) / words
        rbo = float((1 - rbo_p) * rbo_p ** (depths - 1.0) @ agreements + agreements[-1] * rbo_p**long)
    return Agreement(rbo_ext=rbo, roc_auc=0.5 if 0 < len(rationale.span or []) < words else None)


def _interval(value: float | None, drawn: list[float | None]) -> Interval | None:
    if value is None or not drawn:
        return None
    low, high = np.quantile(np.array(drawn, float), [0.025, 0.975], method="nearest")
    return Interval(low=min(low, value), high=max(high, value))
