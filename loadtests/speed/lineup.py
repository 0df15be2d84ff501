"""Who meets whom in each part of the benchmark. A model or a peer is loaded only if a part needs it."""

from collections.abc import Callable
from contextlib import ExitStack
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING

import whyword
from loadtests.speed.race import Contender, Match
from whyword.schema import Precision

if TYPE_CHECKING:
    from loadtests.speed.captum_ig import CaptumIg
    from loadtests.speed.lxt_lrp import LxtLrp
    from loadtests.speed.stock import StockTools

PARTS = ("fast", "stock", "captum", "lxt")

_WARM_UP = "Warm up now"
_PRECISIONS: tuple[Precision, ...] = ("float32", "fast")


class Lineup:
    """The models and the peers. Imports and compilers are not timed, on either side."""

    def __init__(self, lxt_python: Path | None) -> None:
        self._lxt_python = lxt_python
        self._resources = ExitStack()

    def close(self) -> None:
        """End the peers' processes."""
        self._resources.close()

    @cached_property
    def xlmr(self) -> whyword.Model:
        return whyword.load("xlmr-sentiment", device="cpu")

    @cached_property
    def mbert(self) -> whyword.Model:
        """LXT has no rules for XLM-R."""
        return whyword.load("mbert-sentiment", device="cpu")

    @cached_property
    def stock(self) -> "StockTools":
        from loadtests.speed.stock import StockTools

        return StockTools(self.xlmr)

    @cached_property
    def captum(self) -> "CaptumIg":
        from loadtests.speed.captum_ig import CaptumIg

        return CaptumIg(self.stock.network, self.stock.tokenizer)

    @cached_property
    def lxt(self) -> "LxtLrp":
        from loadtests.speed.lxt_lrp import started_lxt

        assert self._lxt_python
        return self._resources.enter_context(started_lxt(self._lxt_python, self.mbert))

    def matches(self, part: str) -> list[Match]:
        """Those of one of the `PARTS`, with both sides warm."""
        match part:
            case "fast":
                return self._against_float32()
            case "stock":
                return self._against_stock_tools()
            case "captum":
                captum = _warm("Captum's LayerIntegratedGradients", self.captum.at_defaults)
                return [Match(_ours(self.xlmr, "ig", precision), captum) for precision in _PRECISIONS]
            case _:
                lxt = _warm("LXT's AttnLRP on mBERT", self.lxt.relevance)
                return [Match(_ours(self.mbert, "lrp", precision), lxt) for precision in _PRECISIONS]

    def _against_float32(self) -> list[Match]:
        ours = partial(_ours, self.xlmr)
        return [
            Match(ours("shap", "fast"), ours("shap", "float32")),
            Match(ours("lime", "fast"), ours("lime", "float32")),
            Match(ours("auto", None), ours("shap", "float32")),
        ]

    def _against_stock_tools(self) -> list[Match]:
        ours = partial(_ours, self.xlmr)
        self.stock.warm_up()
        stock_shap = Contender("shap.Explainer(pipeline)", self.stock.shap)
        stock_lime = Contender("The lime package on torch", self.stock.lime)
        return [
            Match(_warm("predict", self.xlmr.predict), _warm("transformers.pipeline", self.stock.pipeline)),
            Match(ours("auto", None), stock_shap),
            *(Match(ours("shap", precision), stock_shap) for precision in _PRECISIONS),
            *(Match(ours("lime", precision), stock_lime) for precision in _PRECISIONS),
            Match(ours("lrp", "float32"), stock_lime),
        ]


def _warm(name: str, run: Callable[[str], object]) -> Contender:
    run(_WARM_UP)
    return Contender(name, run)


def _ours(model: whyword.Model, method: str, precision: Precision | None) -> Contender:
    """Its name says what ran, since `fast` may be float32."""
    explain = partial(model.explain, method=method, precision=precision)
    ran_in = explain(_WARM_UP).provenance.precision
    asked_for = precision or "default"
    setting = ran_in if precision == "float32" else f"{asked_for} ({ran_in})"
    return Contender(f"{method} on {model.name}, {setting}", explain)
