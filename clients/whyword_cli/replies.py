"""The replies of explain, predict, choose and probe, as the terminal shows them."""

from collections.abc import Sequence
from typing import NamedTuple

from rich.console import Console
from rich.table import Table
from rich.text import Text

from whyword.schema import Choice, Explanation, Interval, Prediction, Probe, Word
from whyword.views.deletions import quoted_deletions, struck_texts
from whyword.views.plain import threshold_note
from whyword.views.strings import printable
from whyword.views.values import colour_keys, shown_values
from whyword_cli.terminal import warn


class _Colour(NamedTuple):
    red: int
    green: int
    blue: int

    def __str__(self) -> str:
        return f"rgb({self.red},{self.green},{self.blue})"


# Blue and orange stay apart for colour-blind readers.
_FOR = _Colour(90, 160, 240)
_AGAINST = _Colour(245, 150, 60)
_WHITE = 255
_FAINTEST_SHADE = 0.05
_LONGEST_BAR = 12
_MOST_LISTED = 60
"""Of a text with more words, only the strongest are listed."""
_STRONGEST_LISTED = 20


def show_choice(options: Sequence[str], choice: Choice) -> None:
    """Each option with its probability, and the best one marked."""
    console = Console(soft_wrap=True)
    for index, (option, probability) in enumerate(zip(options, choice.probabilities, strict=True)):
        line = f"{probability:6.1%}  {printable(option)}"
        console.print(Text(f"> {line}", "bold") if index == choice.index else Text(f"  {line}"))
    warn(choice.warnings)


def show_probe(probe: Probe) -> None:
    """The likeliest first, each with its words' shares below it."""
    console = Console(soft_wrap=True)
    likelihoods = [word.log_likelihood for statement in probe.statements for word in statement.words]
    least_likelihood = min(likelihoods) or -1.0
    for statement in sorted(probe.statements, key=lambda statement: statement.rank):
        figures = f"{statement.rank:>2} {statement.log_likelihood:8.2f}  "
        heading = Text(figures + printable(statement.text), "bold" if statement.rank == 1 else "")
        shares = Text(" " * len(figures))
        for word in statement.words:
            shares.append(printable(word.text), _shade(-word.log_likelihood / least_likelihood))
            shares.append(f" {word.log_likelihood:z.1f}  ", "dim")
        console.print(heading, shares, sep="\n")
        warn(statement.warnings)


def show_predictions(texts: Sequence[str], predictions: Sequence[Prediction]) -> None:
    """A line for each text, after its label."""
    for text, prediction in zip(texts, predictions, strict=True):
        Console(soft_wrap=True).print(_verdict(prediction) + "  " + printable(text))
        warn(prediction.warnings)


def show_explanation(explanation: Explanation) -> None:
    """The label, the text with its words shaded, a table of the scores, and what was measured."""
    console = Console(highlight=False, markup=False, emoji=False)
    console.print(_verdict(explanation.prediction), end="\n\n")
    largest_score = max(abs(word.score or 0) for word in explanation.words) or 1.0
    for segment, text in enumerate(filter(None, (explanation.text, explanation.text_pair))):
        words = [word for word in explanation.words if word.segment == segment]
        console.print(_shaded_text(text, words, largest_score))
    if console.color_system:
        console.print(_legend(explanation))

    scored = {index: word for index, word in enumerate(explanation.words) if word.score is not None}
    listed = _strongest(scored) if len(scored) > _MOST_LISTED else scored
    console.print("", _score_table(listed, explanation.settings.unit, largest_score), sep="")
    if len(listed) < len(scored):
        console.print(Text(f"These are the strongest {len(listed)} of {len(scored):,}; --json gives all.", "dim"))
    _show_counterfactual(console, explanation)
    _show_measures(console, explanation)
    warn(explanation.warnings)


def _shaded_text(text: str, words: Sequence[Word], largest_score: float) -> Text:
    shaded = Text()
    end = 0
    for word in words:
        shaded.append(printable(text[end : word.start]))
        shaded.append(printable(word.text), "dim" if word.score is None else _shade(word.score / largest_score))
        end = word.end
    return shaded + printable(text[end:])


def _legend(explanation: Explanation) -> Text:
    legend = Text("\n")
    keys = colour_keys(explanation)
    legend.append(f"{keys.above_zero} {printable(keys.subject)}", _shade(1))
    legend.append(" ")
    legend.append(keys.below_zero, _shade(-1))
    legend.append(f"  by {printable(explanation.method)}", "dim")
    return legend


def _strongest(words: dict[int, Word]) -> dict[int, Word]:
    by_rank = sorted(words, key=lambda index: words[index].rank or 0)
    return {index: words[index] for index in by_rank[:_STRONGEST_LISTED]}


def _score_table(words: dict[int, Word], unit: str, largest_score: float) -> Table:
    """`words` are by their indices, and all have scores."""
    table = Table(box=None, pad_edge=False)
    table.add_column("#", justify="right", style="dim")
    has_pair = any(word.segment for word in words.values())
    if has_pair:
        table.add_column("text", justify="right", style="dim")
    table.add_column(unit, overflow="fold")
    for heading in ("score", "normalised", "rank"):
        table.add_column(heading, justify="right", no_wrap=True)
    table.add_column(no_wrap=True)
    for index, word in words.items():
        assert word.score is not None
        score = f"{word.score:+.3f}"
        if word.error is not None:
            score += f" ± {word.error:.3f}"
        length = round(_LONGEST_BAR * abs(word.score) / largest_score)
        bar = Text("+" * length, str(_FOR)) if word.score > 0 else Text("-" * length, str(_AGAINST))
        place = [str(index), str(word.segment + 1)] if has_pair else [str(index)]
        table.add_row(*place, Text(printable(word.text)), score, f"{word.normalised:.2f}", str(word.rank), bar)
    return table


def _show_counterfactual(console: Console, explanation: Explanation) -> None:
    """Not every terminal can strike a word out, so brackets mark it too."""
    counterfactual = explanation.counterfactual
    if counterfactual is None:
        return
    heading = Text(f"\nWithout {quoted_deletions(explanation, counterfactual)}: ")
    console.print(heading + _verdict(counterfactual.prediction))
    for parts in struck_texts(explanation, counterfactual):
        struck = Text("  ")
        for part in parts:
            text = printable(part.text)
            struck.append(Text(f"[-{text}-]", "dim strike") if part.is_deleted else text)
        console.print(struck)


def _show_measures(console: Console, explanation: Explanation) -> None:
    if agreement := explanation.agreement:
        rbo = _figure(agreement.rbo_ext, agreement.rbo_ext_interval)
        auc = _figure(agreement.roc_auc, agreement.roc_auc_interval)
        console.print(f"\nAgreement with the rationale: RBO_EXT {rbo}, ROC AUC {auc}")
    if faithfulness := explanation.faithfulness:
        console.print()
        for name, erasure in {"top words": faithfulness.top_words, "rationale": faithfulness.rationale}.items():
            if erasure:
                figures = f"comprehensiveness {erasure.comprehensiveness:.3f}, sufficiency {erasure.sufficiency:.3f}"
                console.print(f"Faithfulness of the {name}: {figures}")


def _verdict(prediction: Prediction) -> Text:
    if prediction.value is not None:
        own, *others = [printable(f"{name} {number}") for name, number in shown_values(prediction)]
        return Text.assemble((own, "bold"), f" ({', '.join(others)})" if others else "")
    labels = prediction.chosen_labels()
    verdict = ", ".join(f"{label} {prediction.probabilities[label]:.1%}" for label in labels)
    note = threshold_note(prediction)
    return Text.assemble((printable(verdict or "no label"), "bold"), f" ({note})" if note else "")


def _shade(strength: float) -> str:
    """For -1 to 1: black on a tint from white to the full colour, which reads on dark and light terminals alike."""
    if abs(strength) < _FAINTEST_SHADE:
        return ""
    full_colour = _FOR if strength > 0 else _AGAINST
    tint = _Colour(*(round(_WHITE + (channel - _WHITE) * abs(strength)) for channel in full_colour))
    return f"rgb(0,0,0) on {tint}"


def _figure(value: float | None, interval: Interval | None) -> str:
    if value is None:
        return "undefined"
    if interval is None:
        return f"{value:.3f}"
    return f"{value:.3f} (95%: {interval.low:.3f} to {interval.high:.3f})"
