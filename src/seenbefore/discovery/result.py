"""What `discover` found."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

from PIL import Image

from seenbefore.errors import SeenBeforeError
from seenbefore.explain.results import Illustration
from seenbefore.files import PathLike, make_new_folder, user_path
from seenbefore.images.sheet import Sheet
from seenbefore.inputs.items import Item
from seenbefore.outputs.folders import copy_into
from seenbefore.outputs.frames import Tabular
from seenbefore.outputs.notebook import panel
from seenbefore.results import Placement, Proposal, flat

SHOWN_PROPOSALS, IN_A_NOTEBOOK, SHOWN_MEMBERS = 100, 20, 8


@dataclass(frozen=True)
class Discovery(Tabular):
    COLUMNS = "path", "cluster", "rank", "label", "provisional", "nearest", "group", "error"

    rows: list[Placement]  # in the order of the images
    proposals: list[Proposal]  # the largest first
    founded: dict[str, int] = field(default_factory=dict)  # with `grow`: new provisional classes
    joined: dict[str, int] = field(default_factory=dict)  # and examples for earlier ones
    notes: list[str] = field(default_factory=list)  # about the boxes, or the gallery
    images: list[Item] = field(default_factory=list, repr=False, compare=False)

    def __post_init__(self) -> None:
        for proposal in self.proposals:
            proposal.drawn_by(partial(_proposal_sheet, self.images))

    def named(self, names: Mapping[int, str]) -> dict[str, list[Item]]:
        """From a name for some proposals' numbers to the classes that `add` takes."""
        classes: dict[str, list[Item]] = {}
        for number, name in names.items():
            if number not in range(1, len(self.proposals) + 1):
                raise SeenBeforeError(f"there is no proposal {number!r}")
            members = self.proposals[number - 1].members
            classes.setdefault(name, []).extend(self.images[place] for place in members)
        return classes

    def to_dicts(self) -> Iterator[dict[str, Any]]:
        """The rows that `discover` prints."""
        for row in self.rows:
            place: dict[str, Any] = {"path": row.path} | ({"box": row.box} if row.box else {})
            if row.error:
                yield place | {"error": row.error}
                continue
            own = self.proposals[row.cluster - 1] if row.cluster else None
            place |= {n: getattr(row, n) for n in ("cluster", "rank", "label", "provisional")}
            place |= {"nearest": own and own.nearest, "group": own and own.group}
            yield place | ({"names": [n._asdict() for n in own.names]} if own and own.names else {})

    def records(self) -> Iterator[dict[str, Any]]:
        for row in self.to_dicts():
            likeliest = row.pop("names", [{}])[0]
            yield flat(row) | likeliest

    def contact_sheet(self) -> Illustration:
        """The most typical members of the 100 largest proposals."""
        return Illustration(_sheet(self.images, self.proposals[:SHOWN_PROPOSALS]))

    def _repr_png_(self) -> bytes | None:
        more = len(self.proposals[IN_A_NOTEBOOK:])
        return _sheet(self.images, self.proposals[:IN_A_NOTEBOOK], more)._repr_png_()

    def write_folders(self, folder: PathLike) -> None:
        """Copy each proposal into a subfolder of a new folder, which `add` takes once renamed."""
        root, digits = user_path(folder), len(str(len(self.proposals)))
        make_new_folder(root)
        for proposal in self.proposals:
            for place in proposal.members:
                copy_into(root / f"proposal-{proposal.number:0{digits}}", self.images[place])


def _proposal_sheet(images: list[Item], proposal: Proposal) -> Image.Image:
    return _sheet(images, [proposal])


def _sheet(images: list[Item], proposals: Sequence[Proposal], more: int = 0) -> Image.Image:
    sheet = Sheet()
    if not proposals:
        sheet.title("No new classes")
    for proposal in proposals:
        sheet.title(str(replace(proposal, names=())))
        if proposal.names:
            sheet.line(f"Perhaps {', '.join(map(str, proposal.names))}")
        members = [images[place] for place in proposal.members[:SHOWN_MEMBERS]]
        sheet.row([panel(each, Path(each.path or "").name) for each in members], SHOWN_MEMBERS)
    if more:
        sheet.title(f"And {more:,} more")
    return sheet.finished()
