"""What a gallery answers with."""

import shlex
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple, Self

Kind = Literal["animal", "person", "vehicle"]
EDGES = ("left", "top", "right", "bottom")


class Pictured:
    """A result that a notebook shows as a picture, once it has been told how to draw itself.
    That is no field of it, and is not pickled."""

    __slots__ = ("_draw",)

    def drawn_by(self, draw: Callable[[Self], Any]) -> Self:
        object.__setattr__(self, "_draw", draw)
        return self

    def _repr_png_(self) -> bytes | None:
        draw = getattr(self, "_draw", None)
        return draw(self)._repr_png_() if draw else None

    def __getstate__(self) -> dict[str, Any]:
        return vars(self)


def flat(row: dict[str, Any]) -> dict[str, Any]:
    """With a cell for each edge of its box, and for each field of a runner-up."""
    cells = {name: row[name] for name in row if name not in ("box", "runners_up", "stills")}
    cells |= zip(EDGES, row.get("box") or (), strict=False)
    for place, each in enumerate(row.get("runners_up", ()), start=2):
        cells |= {f"{name}_{place}": value for name, value in each.items()}
    return cells


@dataclass(frozen=True)
class Example:
    """A stored image. `label` is None for one that belongs to no class."""

    id: int
    label: str | None
    name: str  # of the file that it came from
    source: str  # the subfolder of its class, such as a camera; may be empty

    @property
    def full_name(self) -> str:
        """Such as `fox/camera-2/001.jpg`."""
        return "/".join(filter(None, [self.label, self.source, self.name or f"#{self.id}"]))


@dataclass(frozen=True)
class ClassSummary:
    name: str
    group: str | None
    provisional: bool
    examples: int
    first_example: int | None  # its id; None if the class has only a description
    description: str | None = None


@dataclass(frozen=True)
class Change:
    """Something that can be taken back. Later ones have higher numbers."""

    number: int
    description: str


class RunnerUp(NamedTuple):
    label: str
    score: float
    provisional: bool = False


class Detection(NamedTuple):
    """What a detector, or a file of boxes, says of one."""

    kind: Kind | None  # unless its labels are of another sort
    confidence: float | None


@dataclass(frozen=True)
class Prediction(Pictured):
    """The answer for one query. If the query could not be read, `error` says why."""

    path: str | None  # None for an image in memory
    label: str | None = None  # None: unknown
    nearest: str | None = None  # the best class, even when unknown
    score: float | None = None  # higher: more surely known
    probability: float | None = None  # that the answer, a class or unknown, is right
    unsure: bool = False  # the score is close to the threshold, on either side
    worn: bool = False  # it was judged as a worse picture than the examples are
    provisional: bool = False  # whether `nearest` was found by growth and is not yet confirmed
    group: str | None = None  # the class's, or for an unknown the likely one
    group_confidence: float | None = None  # 1 for a known class's own group
    example: Example | None = None  # the most similar one in the nearest class, if it has any
    runners_up: tuple[RunnerUp, ...] = ()
    threshold: float | None = None
    revision: int | None = None
    box: tuple[float, float, float, float] | None = None  # left, top, right, bottom, in fractions
    error: str | None = None
    time: float | None = None  # of its frame, in seconds from the start of a clip
    frames: int | None = None  # how many frames of a clip, or stills of an event, gave this answer
    taken: str | None = None  # the capture time of a still in an event, by the camera's clock
    stills: tuple[str, ...] = ()  # the paths of all stills in its event
    detection: Detection | None = field(default=None, compare=False)  # of its `box`
    index: int = field(default=0, compare=False)  # its image's place among the queries
    folders: tuple[str, ...] = field(default=(), compare=False)  # below the one that was named

    @property
    def kind(self) -> Literal["known", "unknown", "empty", "unreadable"]:
        """In an empty scene no subject was found."""
        if self.error:
            return "unreadable"
        return "known" if self.label else "unknown" if self.nearest else "empty"

    @property
    def scores(self) -> dict[str | None, float]:
        """Of the nearest class, then of each runner-up."""
        own = {} if self.score is None else {self.nearest: self.score}
        return own | {each.label: each.score for each in self.runners_up}

    def to_dict(self) -> dict[str, Any]:
        """The row that `classify` prints."""
        extras = {
            "box": self.box,
            "box_confidence": self.detection and self.detection.confidence,
            "time": self.time,
            "frames": self.frames,
            "taken": self.taken,
            "event": self.stills[0] if self.stills else None,
            "stills": list(self.stills) or None,
        }
        place: dict[str, Any] = {"path": self.path} | (
            {"box": None} if self.kind == "empty" else {}
        )
        place |= {name: value for name, value in extras.items() if value is not None}
        if self.error:
            return place | {"error": self.error}
        apart = *extras, "error", "detection", "index", "folders"
        row = {name: value for name, value in vars(self).items() if name not in apart}
        return (
            place
            | row
            | {
                "example": self.example and self.example.full_name,
                "example_id": self.example and self.example.id,
                "runners_up": [each._asdict() for each in self.runners_up],
            }
        )

    def __str__(self) -> str:
        if self.error:
            return f"error: {self.error}"
        if self.kind == "empty":
            return "nothing found"
        answer = self.label or f"unknown, nearest {self.nearest}"
        return f"{answer} ({'provisional, ' if self.provisional else ''}{self.score:.2f})"


class Problem(NamedTuple):
    image: str  # its path, or its place in the input
    cause: str


@dataclass
class Addition:
    """What `add` did."""

    added: dict[str, int] = field(default_factory=dict)  # new examples in each class
    strangers: int = 0  # new images of no class
    grouped: int = 0  # classes whose group changed
    duplicates: int = 0  # images that their class had already
    conflicts: list[Problem] = field(default_factory=list)  # images that another class has
    failed: list[Problem] = field(default_factory=list)
    skipped: int = 0  # files that are not images
    boxless: int = 0  # images without a box
    scenes: int = 0  # that were kept to learn from, where subjects are
    tuned: bool = False
    notes: list[str] = field(default_factory=list)
    described: list[str] = field(default_factory=list)  # classes whose description is new
    described_unknown: int = 0  # new descriptions of no class
    unlabelled: list[str] = field(default_factory=list)  # images that `labels` has none for
    missing: list[str] = field(default_factory=list)  # files in `labels` that were not found
    moved: list[Example] = field(default_factory=list)  # with `move`, as they were before


@dataclass(frozen=True)
class Rates:
    known_accepted: float
    unknown_rejected: float  # at best


@dataclass(frozen=True)
class Forecast:
    """For images like the examples or, after `tune(field=...)`, like those. A gallery of format 2
    or 3 lacks the ranges and what follows them, until it is changed or tuned."""

    known_accepted: float
    unknown_rejected: float
    accuracy: float | None  # of the nearest class on known images; None without a second example
    at_best: bool  # `unknown_rejected` is an upper estimate, for want of real unknowns
    assumes: str
    trade_off: list[tuple[float, float]]  # the first two, for other goals
    known_range: tuple[float, float] | None  # what `known_accepted` may well turn out to be
    unknown_range: tuple[float, float] | None
    usual_score: float | None  # the median of the images that are accepted
    poorer_camera: Rates | None  # None after field images, and for the papers' scorers
    unknown_share: float  # of queries; `probability` rests on it
    field_images: int  # that all this was measured on; with 0, that share is only assumed


@dataclass(frozen=True)
class Choice:
    """What tuning chose."""

    encoder: str
    height: int
    width: int
    views: dict[str, float]  # each one's share
    scorer: str
    reject_by: str
    detail_check: bool
    fast: bool
    any_orientation: bool
    description: str
    best: bool = False
    going_on: float | None = None  # the share of images that a cascade expects to need every view


@dataclass(frozen=True)
class Info:
    revision: int
    format: int
    classes: dict[str, int]  # name to number of examples; 0 if it has only a description
    groups: dict[str, str]  # class to group
    provisional: list[str]  # the classes that growth found and no person has confirmed
    strangers: int  # the negatives
    goal: str
    threshold: float | None  # this and the next two are None while there is no class
    expected: Forecast | None
    choice: Choice | None
    undo: str | None  # the change that `undo` would take back
    advice: list[str]
    descriptions: dict[str, str] = field(default_factory=dict)  # by class
    unknown_descriptions: list[str] = field(default_factory=list)  # of what is no class
    counted_names: dict[str, str] = field(default_factory=dict)  # class to the phrase that counts
    scenes: int = 0  # boxed ones, from which it learns to find subjects


@dataclass(frozen=True)
class Verdict:
    """Two encoders on the examples and classes that training held out."""

    before: float  # OSCR
    after: float
    better: bool  # clearly so


@dataclass(frozen=True)
class Trained:
    """What `train` did."""

    path: str  # the ONNX file; its spec lies beside it
    options: dict[str, Any]  # as they were used, after any search
    classes: list[str]  # those that it was trained on
    images: int
    held_out_classes: list[str]
    held_out_images: int
    epochs: int  # that were run
    oscr: float | None  # on what was held out, while training
    device: str
    verdict: Verdict | None = None  # for a gallery, unless nothing was held out
    failed: list[Problem] = field(default_factory=list)

    @property
    def switched(self) -> bool:
        """Whether the gallery now uses the new encoder."""
        return bool(self.verdict and self.verdict.better)


@dataclass(frozen=True)
class Placement:
    """Where `discover` put one image. With neither `cluster` nor `label` it is a one-off."""

    path: str | None
    cluster: int | None = None  # the number of its proposal
    rank: int | None = None  # 1 for the proposal's most typical member
    label: str | None = None  # the gallery's class that it goes with
    provisional: bool = False
    box: tuple[float, float, float, float] | None = None  # as in a Prediction
    error: str | None = None


class LikelyName(NamedTuple):
    name: str
    share: float  # among the candidates; it cannot tell that the right one is missing

    def __str__(self) -> str:
        return f"{self.name} ({min(self.share, 0.99):.0%})"


@dataclass(frozen=True)
class Proposal(Pictured):
    """Images that seem to show one class that the gallery lacks."""

    number: int
    members: list[int]  # places in the pile, the most typical first
    paths: list[str | None]  # in the same order
    nearest: str | None  # the known class that it is most like, if there is any
    group: str | None
    sure: bool  # False if most of it passes for a confirmed class, or it is like negatives
    names: tuple[LikelyName, ...] = ()  # of those that were offered, the likeliest first

    def __str__(self) -> str:
        group = f", likely of the group {self.group}" if self.group else ""
        doubt = "" if self.sure else " (unsure)"
        nearest = f", nearest to {self.nearest}" if self.nearest else ""
        names = ", ".join(map(str, self.names))
        size, likely = f"{len(self.members):,} images", f"; perhaps {names}" if names else ""
        return f"Proposal {self.number}{doubt}: {size}{nearest}{group}{likely}"


@dataclass(frozen=True)
class Finding:
    """Something that `audit` doubts."""

    kind: Literal["mislabelled", "duplicate", "same class", "two classes"]
    message: str
    examples: list[int]  # the ids of those to look at
    labels: list[str]  # the class in doubt, then the one that the fix leads to
    arguments: tuple[str, ...]  # of the command that mends it
    compared: list[int] = field(default_factory=list)  # examples to set beside those in doubt

    @property
    def command(self) -> str:
        return shlex.join(("seenbefore", *self.arguments))
