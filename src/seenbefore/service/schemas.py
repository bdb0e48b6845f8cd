"""The bodies of requests and answers, where the gallery's own results do not serve."""

from typing import Annotated, Self

from pydantic import BaseModel, Field, model_validator

from seenbefore.results import Example, Placement, Prediction, Problem, Proposal

LARGEST_ID = 2**53
Id = Annotated[int, Field(ge=0, le=LARGEST_ID)]
Rate = Annotated[float, Field(gt=0, lt=1)]
MOVE = "An image that another class has is moved, and not refused"


class Refusal(BaseModel):
    detail: str
    failed: list[Problem] = Field(default=[], description="Each image, and the cause")


class RunnerUp(BaseModel):
    label: str
    score: float
    provisional: bool


class Answer(BaseModel):
    """A `classify` row. `label` is null for unknown; an unreadable file has only an `error`.
    In a scene where nothing was found, `box` and `nearest` are null too."""

    path: str | None
    label: str | None = None
    nearest: str | None = None
    score: float | None = None
    threshold: float | None = None
    probability: float | None = Field(default=None, description="That the answer is right")
    unsure: bool = False
    worn: bool = False
    provisional: bool = False
    group: str | None = None
    group_confidence: float | None = None
    example: str | None = None
    example_id: int | None = None
    runners_up: list[RunnerUp] = []
    revision: int | None = None
    box: tuple[float, float, float, float] | None = Field(
        default=None, description="With `find`: left, top, right and bottom, in fractions"
    )
    box_confidence: float | None = None
    error: str | None = None

    @classmethod
    def of(cls, prediction: Prediction) -> "Answer":
        return cls(**prediction.to_dict())


class Heat(BaseModel):
    title: str
    image: str = Field(description="A data: URL of the image with the heat map on it")


class Explained(BaseModel):
    answer: Answer
    image: str = Field(description="A data: URL of the image as it was read")
    maps: list[Heat]
    examples: list[Example] = Field(description="The nearest, then the runner-up's")
    note: str | None = Field(default=None, description="What a name or a description did")


class Discovered(BaseModel):
    rows: list[Placement]
    proposals: list[Proposal]


class Vectors(BaseModel):
    """A row for each file, or subject, that could be read."""

    paths: list[str | None]
    indices: list[int] = Field(description="Each row's file, from 0")
    boxes: list[tuple[float, float, float, float] | None]
    vectors: list[list[float]]
    revision: int = Field(description="Vectors of different revisions do not compare")
    failed: list[Problem]


class Renaming(BaseModel):
    old: str
    new: str


class Merging(BaseModel):
    labels: list[str] = Field(max_length=1000)
    into: str


class Grouping(BaseModel):
    label: str
    group: str = Field(description="Empty for none")


class Describing(BaseModel):
    label: str | None = Field(description="A class, old or new; null for what is no class")
    description: str


class Naming(BaseModel):
    names: list[str] = Field(min_length=1, description="Each becomes a class that needs no example")


class Selection(BaseModel):
    """A class, some examples, or the images of no class."""

    label: str | None = None
    examples: list[Id] | None = Field(default=None, min_length=1, max_length=100_000)
    unknown: bool = False

    @model_validator(mode="after")
    def _something(self) -> Self:
        if self.label is None and self.examples is None and not self.unknown:
            raise ValueError("give a label, examples or unknown")
        return self


class Removal(BaseModel):
    """What would be erased with a selection."""

    examples: int
    first: list[Example] = Field(description="A few of them, to show")
    classes: list[str] = Field(description="Those that would go")
    descriptions: list[str]
    scenes: bool = Field(description="Whether scenes that they were cut from may go too")
    changes: int = Field(description="That could no longer be undone")
    state: str = Field(description="To send back as `confirmed`")


class Confirmed(Selection):
    confirmed: str = Field(description="The `state` of the preview that the user agreed to")


class Moving(BaseModel):
    examples: list[Id] = Field(min_length=1, max_length=10_000)
    to: str


class Goal(BaseModel):
    """One rate, or neither to weigh both errors alike."""

    keep_known: Rate | None = None
    reject_unknown: Rate | None = None


class Done(BaseModel):
    message: str


class Examples(BaseModel):
    examples: list[Id] = Field(max_length=100_000)


class Items(BaseModel):
    items: list[Id] = Field(min_length=1, max_length=10_000)


class Assigning(Items):
    label: str | None = Field(description="A class, old or new; null for images of no class")
    move: bool = Field(default=False, description=MOVE)


class Cluster(BaseModel):
    """Inbox images that belong together, the most typical first; or those that fit nowhere."""

    items: list[int]
    proposed: bool = False
    label: str | None = Field(default=None, description="The class that they go with, if it exists")
    nearest: str | None = None
    group: str | None = None


class Received(BaseModel):
    items: list[int]
    failed: list[Problem]
    pushed_out: int = Field(default=0, description="The oldest images, which made room")


class Doubt(Examples):
    """A finding of the audit."""

    kind: str = Field(pattern="^[a-z ]{1,30}$")


class Access(BaseModel):
    may_change: bool = Field(description="If not, it may only classify")
    can_find: bool = Field(description="Whether the gallery has been shown where subjects are")


class Stage(BaseModel):
    name: str
    done: int
    total: int | None


class Undoable(BaseModel):
    description: str
    path: str = Field(description="Post to it, to take back this and nothing else")


class Status(BaseModel):
    state: str = Field(description="Changes whenever the gallery does")
    waiting: list[int] = Field(description="The images in the inbox")
    room: int = Field(description="For more, before the oldest must go")
    dismissed: int = Field(description="Images that are kept so that an undo can bring them back")
    undo: Undoable | None
