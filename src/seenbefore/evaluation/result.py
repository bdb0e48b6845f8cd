"""An evaluation: its figures, what they mean in plain words, and ways to save it."""

import json
from collections.abc import Callable
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from seenbefore.atomic import written_whole
from seenbefore.evaluation.advice import BetterThreshold
from seenbefore.evaluation.closed_set import ClosedSetMetrics
from seenbefore.evaluation.comparison import Contender
from seenbefore.evaluation.geometry import Geometry
from seenbefore.evaluation.intervals import Estimate
from seenbefore.evaluation.learning import ClassResult
from seenbefore.evaluation.mistakes import Mistakes, Picture
from seenbefore.evaluation.open_set import OpenSetMetrics
from seenbefore.evaluation.projection import ProjectedClass
from seenbefore.evaluation.reliability import Reliability
from seenbefore.extras import require
from seenbefore.files import PathLike, check_output, user_path
from seenbefore.wording import count, figure, listing


@dataclass(frozen=True)
class Evaluation:
    gallery: str
    revision: int
    method: str  # what the gallery chose
    test_folder: str | None  # None: the examples were cross-validated
    naming: dict[
        str, ClosedSetMetrics
    ]  # by subset of classes; "all" is there if any query is known
    rejection: OpenSetMetrics | None
    better_threshold: BetterThreshold | None  # only from a test folder
    reliability: Reliability | None  # of `probability`
    geometry: dict[str, Geometry]  # "all", or "trained" and "added"
    map: list[ProjectedClass]
    trained: list[str] | None  # the classes that the encoder was trained on, if it says
    classes: list[ClassResult]  # those most in need of examples first
    learning_curve: dict[int, float]  # accuracy by the most examples a class has
    mistakes: Mistakes
    heat_maps: Callable[[], dict[str, list[list[Picture]]]] = field(repr=False, compare=False)
    comparison: list[Contender]  # the gallery itself first; empty unless asked for
    duplicates: dict[str, str]  # each test image that was left out, and the example it repeats
    failed: dict[str, str]  # each test image that could not be used, and why
    notes: list[str]  # what is missing or doubtful, and why

    @property
    def headline(self) -> dict[str, Estimate]:
        figures: dict[str, Estimate | None] = {}
        if naming := self.naming.get("all"):
            figures |= {"accuracy": naming.accuracy, "mean accuracy": naming.mean_accuracy}
        if rejection := self.rejection:
            figures["known accepted"] = rejection.known_accepted
            figures["unknown rejected"] = rejection.unknown_rejected
            if separation := rejection.separation:
                figures["balanced accuracy"] = separation.balanced_accuracy
                figures |= {"AUROC": separation.auroc, "OSCR": separation.oscr}
                figures["false accepts at 95% recall"] = separation.false_accepts_at_95
        return {name: figure for name, figure in figures.items() if figure}

    @property
    def summary(self) -> list[str]:
        """A few plain sentences, about the answers that the gallery really gave."""
        rejection, sentences = self.rejection, []
        if rejection is None:
            return ["There were no images to test on, so only the shape of the classes is given."]
        row = next(row for row in rejection.thresholds if row.current)
        if rejection.known:
            kind = "known test image" if self.test_folder else "held-out example"
            sentences.append(
                f"Of {count(rejection.known, kind)}, {_share(row.right)} were named right, "
                f"{_share(row.wrong)} wrongly, and {_share(row.rejected)} were called unknown."
            )
            accuracy = self.naming["all"].accuracy.value
            if _share(accuracy) != _share(row.right):
                sentences.append(
                    f"The accuracy of {accuracy:.1%} also counts those that were called unknown "
                    "though their nearest class was right."
                )
        if rejection.unknown:
            kind = "of classes that it lacks" if self.test_folder else "whose class was hidden"
            sentences.append(
                f"Of {count(rejection.unknown, 'image')} {kind}, "
                f"{_share(row.unknown_rejected)} were rightly called unknown."
            )
        if (taker := max(self.classes, key=lambda each: each.false_accepts)).false_accepts:
            sentences.append(
                f"The class that accepted most of the others is {taker.label!r} "
                f"({count(taker.false_accepts, 'image')})."
            )
        if self.mistakes.confused:
            worst = self.mistakes.confused[0]
            sentences.append(
                f"The most common mix-up is {worst.query.label!r} taken for "
                f"{worst.example.label!r} ({count(worst.times, 'time')})."
            )
        if weak := [c.label for c in self.classes[:3] if c.right is not None and c.right < 1]:
            sentences.append(f"New examples would help most for {listing(weak)}.")
        return sentences

    def to_dict(self) -> dict[str, Any]:
        """Plain data, without the pictures."""
        plain = asdict(self, dict_factory=lambda pairs: {k: v for k, v in pairs if k != "jpeg"})
        del plain["heat_maps"]
        return {"summary": self.summary} | plain

    def to_json(self) -> str:
        return json.dumps(self.to_dict(), allow_nan=False)

    def write_json(self, path: PathLike) -> None:
        _write(user_path(path), ".json", self.to_json() + "\n")

    def write_report(self, path: PathLike) -> None:
        """One HTML file that opens offline. Needs the extra `report`."""
        require("report")
        from seenbefore.evaluation.report.page import render

        _write(user_path(path), ".html", render(self))

    def __str__(self) -> str:
        return " ".join(self.summary)


def _share(value: float | None) -> str:
    """Only none is 0%, and only all is 100%."""
    rounded = figure(value, ".0%")
    return (
        rounded if value in (0, 1) else {"0%": "under 1%", "100%": "over 99%"}.get(rounded, rounded)
    )


def _write(path: Path, suffix: str, text: str) -> None:
    check_output(path, suffix)
    path.parent.mkdir(parents=True, exist_ok=True)
    with written_whole(path) as partial:
        partial.write_text(text, encoding="utf-8", errors="backslashreplace")
