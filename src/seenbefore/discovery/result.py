"""What `discover` found."""

from dataclasses import dataclass, field
from pathlib import Path

from seenbefore.explain.results import Illustration
from seenbefore.files import PathLike, make_new_folder, user_path
from seenbefore.images.sheet import Panel, Sheet
from seenbefore.inputs.items import Item
from seenbefore.outputs.folders import copy_into
from seenbefore.results import Placement, Proposal

SHOWN_PROPOSALS, SHOWN_MEMBERS = 100, 8


@dataclass(frozen=True)
class Discovery:
    rows: list[Placement]  # in the order of the images
    proposals: list[Proposal]  # the largest first
    founded: dict[str, int] = field(default_factory=dict)  # with `grow`: new provisional classes
    joined: dict[str, int] = field(default_factory=dict)  # and examples for earlier ones
    notes: list[str] = field(default_factory=list)  # about the boxes, or the gallery
    images: list[Item] = field(default_factory=list, repr=False, compare=False)

    def contact_sheet(self) -> Illustration:
        """The most typical members of the 100 largest proposals."""
        sheet = Sheet()
        if not self.proposals:
            sheet.title("No new classes")
        for proposal in self.proposals[:SHOWN_PROPOSALS]:
            sheet.title(str(proposal))
            members = [self.images[place] for place in proposal.members[:SHOWN_MEMBERS]]
            sheet.row([Panel(m.decode(), Path(m.path or "").name) for m in members], SHOWN_MEMBERS)
        return Illustration(sheet.finished())

    def write_folders(self, folder: PathLike) -> None:
        """Copy each proposal into a subfolder of a new folder, which `add` takes once renamed."""
        root, digits = user_path(folder), len(str(len(self.proposals)))
        make_new_folder(root)
        for proposal in self.proposals:
            for place in proposal.members:
                copy_into(root / f"proposal-{proposal.number:0{digits}}", self.images[place])
