"""Results for a person at a terminal. A user's text is only ever printed as text."""

import re
from collections.abc import Sequence
from typing import TYPE_CHECKING

from rich.cells import cell_len
from rich.console import Console
from rich.table import Table
from rich.text import Text

from whyword.schema import Choice, Explanation, Interval, Notice, Prediction, Probe, Word

if TYPE_CHECKING:
    from whyword.views.grids import Grid

_FOR, _AGAINST = (90, 160, 240), (245, 150, 60)  # Blue and orange stay apart for colour-blind readers.
_CONTROLS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")
_BAR = 12
_MOST_LISTED, _STRONGEST_LISTED = 60, 20


def printable(text: str) -> str:
    """Control characters could move the cursor or recolour the terminal."""
    return _CONTROLS.sub("\ufffd", text.replace("\r\n", "\n"))


def say(text: str, style: str = "") -> None:
    Console().print(Text(printable(text), style))


def show_grid(grid: "Grid", title: str = "") -> None:
    """Nothing, if it has no rows. No figure is ever folded, since a part of one reads as another.

    In a narrow terminal an interval goes below its figure, and in a narrower one each figure has a line of its own.
    """
    from whyword.views.grids import BEFORE_ASIDE

    if not grid.rows:
        return
    if title:
        say(title, "bold")
    console = Console()
    rows = [[printable(cell) for cell in row] for row in grid.rows]
    for index in grid.minor:
        rows[index][0] = "  " + rows[index][0]
    head = [printable(name) for name in grid.head]
    if not console.is_terminal:
        console = Console(width=max(console.width, _width(head, rows)))
    if _width(head, rows) > console.width:
        rows = [[*row[: grid.labels], *(BEFORE_ASIDE.sub("\n", cell) for cell in row[grid.labels :])] for row in rows]
    if _width(head, rows) > console.width:
        _show_as_blocks(grid)
        return
    table = Table(box=None, pad_edge=False, padding=(0, 1))
    for name in head:
        table.add_column(Text(name), no_wrap=True)
    for index, row in enumerate(rows):
        table.add_row(*map(Text, row), style="dim" if index in grid.minor else None)
    console.print(table, "", sep="\n", end="\n")


def _width(head: Sequence[str], rows: Sequence[Sequence[str]]) -> int:
    columns = zip(head, *rows, strict=True)
    widths = [max(cell_len(line) for cell in column for line in cell.split("\n")) for column in columns]
    return sum(widths) + 2 * (len(widths) - 1)


def _show_as_blocks(grid: "Grid") -> None:
    for index, row in enumerate(grid.rows):
        indent, style = ("  ", "dim") if index in grid.minor else ("", "")
        say(indent + ", ".join(row[: grid.labels]), style)
        for name, cell in zip(grid.head[grid.labels :], row[grid.labels :], strict=True):
            if cell:
                say(f"{indent}  {name}: {cell}" if name else f"{indent}  {cell}", style)
    say("")


def show_choice(options: Sequence[str], choice: Choice) -> None:
    for index, (option, probability) in enumerate(zip(options, choice.probabilities, strict=True)):
        best = index == choice.index
        Console(soft_wrap=True).print(
            Text(f"{'>' if best else ' '} {probability:6.1%}  {printable(option)}", "bold" * best)
        )
    warn(choice.warnings)


def show_probe(probe: Probe) -> None:
    """The likeliest first, each with its words' shares below it."""
    console = Console(soft_wrap=True)
    least = min(word.log_likelihood for statement in probe.statements for word in statement.words) or -1.0
    for statement in sorted(probe.statements, key=lambda statement: statement.rank):
        head = f"{statement.rank:>2} {statement.log_likelihood:8.2f}  {printable(statement.text)}"
        shares = Text(" " * 13)
        for word in statement.words:
            shares.append(printable(word.text), _shade(-word.log_likelihood / least))
            shares.append(f" {round(word.log_likelihood, 1) + 0:.1f}  ", "dim")
        console.print(Text(head, "bold" * (statement.rank == 1)), shares, sep="\n")
        warn(statement.warnings)


def show_predictions(texts: Sequence[str], predictions: Sequence[Prediction]) -> None:
    for text, prediction in zip(texts, predictions, strict=True):
        Console(soft_wrap=True).print(_verdict(prediction) + "  " + printable(text))
        warn(prediction.warnings)


def show_explanation(explanation: Explanation) -> None:
    console = Console(highlight=False, markup=False, emoji=False)
    label = printable(explanation.label)
    console.print(_verdict(explanation.prediction), end="\n\n")
    strongest = max(abs(word.score or 0) for word in explanation.words) or 1.0
    for segment, source in enumerate(filter(None, (explanation.text, explanation.text_pair))):
        line, end = Text(), 0
        for word in (word for word in explanation.words if word.segment == segment):
            line.append(printable(source[end : word.start]))
            line.append(printable(word.text), "dim" if word.score is None else _shade(word.score / strongest))
            end = word.end
        console.print(line + printable(source[end:]))
    if console.color_system:
        legend = (f"for {label}", _shade(1)), " ", ("against", _shade(-1)), (f"  by {explanation.method}", "dim")
        console.print(Text.assemble("\n", *legend))
    scored = {index: word for index, word in enumerate(explanation.words) if word.score is not None}
    listed = _strongest(scored) if len(scored) > _MOST_LISTED else scored
    console.print("", _table(listed, explanation.settings.unit, strongest), sep="")
    if len(listed) < len(scored):
        console.print(Text(f"These are the strongest {len(listed)} of {len(scored):,}; --json gives all.", "dim"))

    if agreement := explanation.agreement:
        rbo = _figure(agreement.rbo_ext, agreement.rbo_ext_interval)
        auc = _figure(agreement.roc_auc, agreement.roc_auc_interval)
        console.print(f"\nAgreement with the rationale: RBO_EXT {rbo}, ROC AUC {auc}")
    if faithful := explanation.faithfulness:
        console.print()
        for name, erasure in (("top words", faithful.top_words), ("rationale", faithful.rationale)):
            if erasure:
                figures = f"comprehensiveness {erasure.comprehensiveness:.3f}, sufficiency {erasure.sufficiency:.3f}"
                console.print(f"Faithfulness of the {name}: {figures}")
    warn(explanation.warnings)


def _strongest(words: dict[int, Word]) -> dict[int, Word]:
    by_rank = sorted(words.items(), key=lambda item: item[1].rank or 0)
    return dict(by_rank[:_STRONGEST_LISTED])


def _table(words: dict[int, Word], unit: str, strongest: float) -> Table:
    """`words` are by their indices."""
    table = Table(box=None, pad_edge=False)
    table.add_column("#", justify="right", style="dim")
    table.add_column(unit, overflow="fold")
    for heading in ("score", "normalised", "rank"):
        table.add_column(heading, justify="right", no_wrap=True)
    table.add_column(no_wrap=True)
    for index, word in words.items():
        if word.score is not None:
            score = f"{word.score:+.3f}" + ("" if word.error is None else f" ± {word.error:.3f}")
            bar = ("+" if word.score > 0 else "-") * round(_BAR * abs(word.score) / strongest)
            colour = "rgb({},{},{})".format(*(_FOR if word.score > 0 else _AGAINST))
            cells = score, f"{word.normalised:.2f}", str(word.rank), Text(bar, colour)
            table.add_row(str(index), Text(printable(word.text)), *cells)
    return table


def _verdict(prediction: Prediction) -> Text:
    chosen = prediction.labels if prediction.labels is not None else [prediction.label]
    named = ", ".join(f"{label} {prediction.probabilities[label]:.1%}" for label in chosen)
    return Text.assemble((printable(named or "no label"), "bold"))


def _shade(strength: float) -> str:
    """Black on a tint from white to the full colour, which reads on dark and light terminals alike."""
    red, green, blue = (round(255 + (full - 255) * abs(strength)) for full in (_FOR if strength > 0 else _AGAINST))
    return f"rgb(0,0,0) on rgb({red},{green},{blue})" if abs(strength) >= 0.05 else ""


def _figure(value: float | None, interval: Interval | None) -> str:
    if value is None:
        return "undefined"
    return f"{value:.3f}" + (f" (95%: {interval.low:.3f} to {interval.high:.3f})" if interval else "")


def warn(warnings: Sequence[Notice]) -> None:
    for warning in warnings:
        line = Text(f"warning: {printable(warning.message)} [{warning.code}]", "yellow")
        Console(stderr=True, soft_wrap=True).print(line)
