"""An evaluation, as lines for a terminal."""

import textwrap
from collections.abc import Sequence
from typing import TYPE_CHECKING

from rich.console import Console
from rich.table import Table
from rich.text import Text

from seenbefore.cli.console import printable
from seenbefore.cli.summaries import WIDTH
from seenbefore.wording import figure

if TYPE_CHECKING:
    from seenbefore.gallery import Evaluation


def evaluation_lines(evaluation: "Evaluation") -> list[str]:
    blocks = [textwrap.wrap(str(evaluation), WIDTH, break_on_hyphens=False)]
    if headline := evaluation.headline:
        rows = [
            (name, figure(each.value), f"{figure(each.low)} to {figure(each.high)}")
            for name, each in headline.items()
        ]
        blocks.append(_table(("", "", "95% interval"), rows))
    if trust := evaluation.reliability:
        bins = [(figure(b.probability), figure(b.right), f"{b.answers:,}") for b in trust.bins]
        error = (
            f"The calibration error is {trust.error:.3f}. Probabilities assume "
            f"{trust.assumed_unknown_share:.0%} unknowns, and here are {trust.unknown_share:.0%}."
        )
        blocks.append([*_table(("probability", "right", "answers"), bins), error])
    if evaluation.naming:
        header = ("classes", "images", "mean accuracy", "top 3", "group accuracy", "mAP")
        subsets = [
            (
                name,
                f"{n.queries:,}",
                *map(
                    figure,
                    (
                        n.mean_accuracy.value,
                        n.top.get(3),
                        n.group_accuracy,
                        n.mean_average_precision,
                    ),
                ),
            )
            for name, n in evaluation.naming.items()
        ]
        blocks.append(_table(header, subsets))
    if evaluation.comparison:
        titles = ("", "accuracy", "AUROC", "OSCR", "balanced", "final answers, by McNemar's test")
        contenders = [
            (
                c.name,
                *map(figure, (c.accuracy, c.auroc, c.oscr, c.balanced_accuracy)),
                str(c.answers or ""),
            )
            for c in evaluation.comparison
        ]
        blocks.append(_table(titles, contenders))
    if better := evaluation.better_threshold:
        blocks.append([*textwrap.wrap(str(better), WIDTH), f"    {better.command}"])
    blocks += [textwrap.wrap(note, WIDTH) for note in evaluation.notes]
    return [line for block in blocks for line in ("", *block)][1:]


def _table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> list[str]:
    table = Table(box=None, pad_edge=False)
    for place, title in enumerate(header):
        table.add_column(title, justify="right" if place else "left")
    for row in rows:
        table.add_row(*(Text(printable(cell)) for cell in row))  # as Text, a name is no markup
    lines = Console(width=10**4).render_lines(table, pad=False)
    return ["".join(part.text for part in line).rstrip() for line in lines]
