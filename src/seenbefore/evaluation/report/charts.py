"""The report's charts, as SVG whose text stays text, so that any script shows."""

import io
import warnings
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import astuple
from typing import Any

import matplotlib
import numpy as np
from matplotlib.figure import Figure
from matplotlib.rcsetup import cycler
from matplotlib.ticker import MaxNLocator, PercentFormatter

from seenbefore.evaluation.closed_set import RECALLS, ClosedSetMetrics
from seenbefore.evaluation.geometry import Geometry
from seenbefore.evaluation.open_set import OpenSetMetrics
from seenbefore.evaluation.projection import ProjectedClass
from seenbefore.evaluation.reliability import Reliability
from seenbefore.wording import data_url

COLOURS = ("#1f6fb2", "#d9731a", "#2c8c5a", "#8a56b0")
STYLE: Any = {
    "svg.fonttype": "none",
    "svg.hashsalt": "seenbefore",
    "text.parse_math": False,
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.prop_cycle": cycler(color=COLOURS),
    "legend.frameon": False,
}
MATRIX_CLASSES = 24
LABELLED_PLACES = 70
LONGEST_LABEL = 26
WIDE_MAP, PHONE_MAP = (10, 6), (3.4, 6)  # inches
LETTER = np.array([0.075, 0.17])  # inches, with some room


class Chart:
    def __init__(self, x: str, y: str, size: tuple[float, float] = (4.6, 2.9)) -> None:
        self._figure = Figure(size)
        self.axes = self._figure.add_subplot(xlabel=x, ylabel=y)

    def address(self) -> str:
        if len(self.axes.get_legend_handles_labels()[0]) > 1:
            self.axes.legend()
        file = io.BytesIO()
        self._figure.savefig(file, format="svg", bbox_inches="tight", metadata={"Date": None})
        return data_url("image/svg+xml", file.getvalue())


@contextmanager
def styled() -> Iterator[None]:

    with matplotlib.rc_context(STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # the browser's fonts draw them
        yield


def _short(label: str) -> str:
    return label if len(label) <= LONGEST_LABEL else f"{label[:12]}…{label[-12:]}"


def scores(rejection: OpenSetMetrics) -> str:
    chart = Chart("score", "density")
    for kind, values in rejection.densities.items():
        colour = COLOURS[kind == "unknown"]
        chart.axes.fill_between(rejection.axis, values, alpha=0.45, color=colour, lw=0, label=kind)
    chart.axes.axvline(rejection.threshold, color="black", linestyle="--", lw=1, label="threshold")
    chart.axes.set_ylim(bottom=0)
    return chart.address()


def reliability(measured: Reliability) -> str:
    chart = Chart("probability of the answer", "share that was right")
    answers, said, right = np.array([astuple(each) for each in measured.bins]).T
    chart.axes.plot((0, 1), (0, 1), "k--", lw=1, label="as promised")
    chart.axes.plot(said, right, lw=1)
    chart.axes.scatter(said, right, 8 + 200 * answers / answers.sum(), label="by their number")
    for axis in (chart.axes.xaxis, chart.axes.yaxis):
        axis.set_major_formatter(PercentFormatter(1))
    return chart.address()


def precision_recall(subsets: Mapping[str, ClosedSetMetrics]) -> str:
    chart = Chart("recall", "precision, mean over classes")
    for name, naming in subsets.items():
        chart.axes.plot(RECALLS, naming.precision, label=name)
    for axis in (chart.axes.xaxis, chart.axes.yaxis):
        axis.set_major_formatter(PercentFormatter(1))
    return chart.address()


def learning(curve: Mapping[int, float]) -> str:
    chart = Chart("most examples in a class", "accuracy")
    chart.axes.plot([str(size) for size in curve], list(curve.values()), marker="o")
    chart.axes.yaxis.set_major_formatter(PercentFormatter(1))
    return chart.address()


def confusion(naming: ClosedSetMetrics) -> str:
    """All classes if they are few; otherwise those of the most frequent mix-ups, side by side."""
    mixed = [name for *pair, _ in naming.confusion if pair[0] != pair[1] for name in pair]
    others = sorted({str(name) for *pair, _ in naming.confusion for name in pair})
    everyone = len(others) <= MATRIX_CLASSES or not mixed
    shown = list(dict.fromkeys(others if everyone else map(str, mixed)))[:MATRIX_CLASSES]
    totals = Counter[str]()
    shares = np.zeros((len(shown), len(shown)))
    side = 1.2 + 0.2 * len(shown)
    chart = Chart("nearest class", "true class", (side, side))
    for truth, _, number in naming.confusion:
        totals[truth] += number
    for truth, answer, number in naming.confusion:
        if truth in shown and answer in shown:
            row, column = shown.index(truth), shown.index(answer)
            shares[row, column] = number / totals[truth]
            ink = "white" if shares[row, column] > 0.6 else "black"
            chart.axes.text(column, row, str(number), ha="center", va="center", size=7, color=ink)
    edges = np.arange(len(shown) + 1) - 0.5
    chart.axes.pcolormesh(edges, edges, shares, cmap="Blues", vmin=0, vmax=1)
    chart.axes.invert_yaxis()
    labels = [_short(name) for name in shown]
    chart.axes.set_xticks(range(len(shown)), labels, rotation=55, ha="right", size=8)
    chart.axes.set_yticks(range(len(shown)), labels, size=8)
    return chart.address()


def distances(parts: Mapping[str, Geometry]) -> dict[str, str]:
    spreads = {name: part.spread for name, part in parts.items() if part.spread}
    titles = {"angular": "angle, radians", "euclidean": "Euclidean distance"}
    charts = {}
    for kind in ("angular", "euclidean", "mahalanobis") if spreads else ():
        title = titles.get(kind, "Mahalanobis distance")
        chart = Chart(f"{title}, to the own class's centre", "density")
        for name, spread in spreads.items():
            chart.axes.plot(*vars(getattr(spread, kind)).values(), label=name)
        if kind == "mahalanobis":
            chart.axes.plot(spread.chi.x, spread.chi.y, "k--", lw=1, label="chi, for a Gaussian")
        charts[f"Density of {title}"] = chart.address()
    return charts


def shapes(parts: Mapping[str, Geometry]) -> dict[str, str]:
    spectrum = Chart("principal axis of a class", "share of its standard deviations")
    norms = Chart("length of a class's centre", "classes")
    edges = np.histogram_bin_edges([n for part in parts.values() for n in part.centre_norms], 20)
    for name, part in parts.items():
        norms.axes.stairs(*np.histogram(part.centre_norms, edges), fill=True, alpha=0.6, label=name)
        if part.spectrum:
            spectrum.axes.plot(range(1, len(part.spectrum) + 1), part.spectrum, ".-", label=name)
    norms.axes.yaxis.set_major_locator(MaxNLocator(integer=True))
    charts = {"Lengths of the class centres": norms.address()}
    return charts | ({"PCA spectrum": spectrum.address()} if spectrum.axes.lines else {})


def class_map(
    places: list[ProjectedClass],
    trained: list[str] | None,
    first: list[str],
    size: tuple[float, float],
) -> str:
    """Labels as many places as fit, those named in `first` before others."""
    chart = Chart("", "", size)
    chart.axes.set_axis_off()
    seen = set(trained or ())
    for kind, wanted in (("trained", True), ("added", False)):
        if points := [(p.x, p.y) for p in places if (p.label in seen) == wanted]:
            x, y = np.array(points).T
            chart.axes.scatter(x, y, s=28 if len(places) < 200 else 9, label=kind, alpha=0.8, lw=0)
    order, taken = {label: rank for rank, label in enumerate(first)}, list[tuple[np.ndarray, ...]]()
    chart.axes.autoscale_view()
    for place in sorted(places, key=lambda p: order[p.label]):
        text, point = _short(place.label), (place.x, place.y)
        spot = chart.axes.transData.transform(point) / chart.axes.figure.dpi
        extent = LETTER * (len(text), 1)
        # Near an edge it leans inward, so that the picture grows no wider and shrinks no text.
        lean = float(spot[0] / size[0])
        centre = np.add(spot, (extent[0] * (0.5 - lean), 0))
        if not any((abs(centre - at) < (extent + other) / 2).all() for at, other in taken):
            taken.append((centre, extent))
            chart.axes.annotate(
                text, point, (72 * (centre - spot)[0], 4), textcoords="offset points",
                ha="center", size=8,
            )  # fmt: skip
        if len(taken) == LABELLED_PLACES:
            break
    return chart.address()
