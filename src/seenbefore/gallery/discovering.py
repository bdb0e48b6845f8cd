"""Find new classes in a pile of images, and grow a gallery by them."""

import itertools
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from sqlite3 import Connection

import numpy as np

from seenbefore.errors import ImageError, SeenBeforeError
from seenbefore.explain.pictures import Panel, Sheet
from seenbefore.explain.results import Illustration
from seenbefore.files import PathLike, make_new_folder, user_path
from seenbefore.gallery.enrolment import store
from seenbefore.gallery.folders import copy_into
from seenbefore.gallery.labelling import Labelled
from seenbefore.gallery.recogniser import Recogniser
from seenbefore.gallery.results import Addition, Placement, Prediction, Proposal
from seenbefore.gallery.upkeep import refresh
from seenbefore.gallery.vectors import VectorCache
from seenbefore.images.decode import decode
from seenbefore.images.find import Found
from seenbefore.openworld import discovery
from seenbefore.openworld.grouping import LEAST_CONFIDENCE
from seenbefore.openworld.linkage import neighbours
from seenbefore.openworld.space import Space
from seenbefore.progress import Progress, counted, silent
from seenbefore.store import catalogue
from seenbefore.store.catalogue import Class
from seenbefore.store.history import Checkpoint
from seenbefore.wording import count

MOST_IMAGES = 200_000  # time grows with the square
SAMPLED_CLASSES, RIVALS = 100, 2  # of a large gallery: to fit the space; for each image
AT_ONCE = 750  # vectors that are held at their full width
LEAST_MARGIN = -0.5  # to go with a class; a usual unknown is at about -1
LIKE_STRANGERS = 0.75  # of the cosine between a proposal's own members
MOST_PROVISIONAL_EXAMPLES = 30
SHOWN_PROPOSALS, SHOWN_MEMBERS = 100, 8


@dataclass(frozen=True)
class Discovery:
    rows: list[Placement]  # in the order of the images
    proposals: list[Proposal]  # the largest first
    founded: dict[str, int] = field(default_factory=dict)  # with `grow`: new provisional classes
    joined: dict[str, int] = field(default_factory=dict)  # and examples for earlier ones
    images: list[Found] = field(default_factory=list, repr=False, compare=False)

    def contact_sheet(self) -> Illustration:
        """The most typical members of the 100 largest proposals."""
        sheet = Sheet()
        if not self.proposals:
            sheet.title("No new classes")
        for proposal in self.proposals[:SHOWN_PROPOSALS]:
            sheet.title(str(proposal))
            members = [self.images[place] for place in proposal.members[:SHOWN_MEMBERS]]
            sheet.row([Panel(decode(m), Path(m.path or "").name) for m in members], SHOWN_MEMBERS)
        return Illustration(sheet.finished())

    def write_folders(self, folder: PathLike) -> None:
        """Copy each proposal into a subfolder of a new folder, which `add` takes once renamed."""
        root, digits = user_path(folder), len(str(len(self.proposals)))
        make_new_folder(root)
        for proposal in self.proposals:
            for place in proposal.members:
                copy_into(root / f"proposal-{proposal.number:0{digits}}", self.images[place], place)


def discover(
    recogniser: Recogniser, images: list[Found], cache: VectorCache | None, progress: Progress
) -> Discovery:
    if len(images) > MOST_IMAGES:
        raise SeenBeforeError(f"a pile has at most {MOST_IMAGES:,} images; give it in parts")
    answers, space, pile = _look(recogniser, images, cache, progress)
    rows = [Placement(each.path, error=each.error) for each in answers]
    if space is None:
        return Discovery(rows, [], images=images)

    progress("Clustering", 0, None)
    near = {name for a in answers for name in (a.nearest, *(each.label for each in a.runners_up))}
    wanted = [number for number, row in recogniser.classes.items() if row.name in near]
    strangers, known = recogniser.examples_of(wanted).parted()
    classes = [recogniser.classes[number] for number in np.unique(known.labels)]
    readable = np.flatnonzero([not each.error for each in answers])
    scores = np.array([answers[place].score for place in readable])
    calibration = recogniser.fit.calibration
    margins = (scores - calibration.threshold) / calibration.spread
    clusters = discovery.discover(
        space.as_if_new(known),
        np.unique(known.labels, return_inverse=True)[1],
        np.array([not row.provisional for row in classes]),
        pile,
        margins,
    )
    members: dict[int, list[int]] = {}
    for index in np.argsort(-clusters.typicality, kind="stable"):
        cluster, place = int(clusters.of_image[index]), int(readable[index])
        if cluster >= len(classes):
            number = cluster - len(classes) + 1
            members.setdefault(number, []).append(place)
            rows[place] = replace(rows[place], cluster=number, rank=len(members[number]))
        elif (
            cluster != discovery.NONE
            and margins[index] > LEAST_MARGIN
            and classes[cluster].name == answers[place].nearest
        ):
            name, provisional = classes[cluster].name, classes[cluster].provisional
            rows[place] = replace(rows[place], label=name, provisional=provisional)
    to_strangers = np.zeros(len(pile))
    if len(strangers):
        to_strangers = neighbours(pile, space(strangers.vectors), 1)[1][:, 0]

    def like_strangers(places: list[int]) -> bool:
        """A person has said that such images are of no class."""
        own = np.searchsorted(readable, places)
        between_members = np.median(clusters.typicality[own]) ** 2
        return bool(np.median(to_strangers[own]) > LIKE_STRANGERS * between_members)

    proposals = [
        _proposal(number, places, answers, like_strangers(places))
        for number, places in sorted(members.items())
    ]
    return Discovery(rows, proposals, images=images)


def _look(
    recogniser: Recogniser, images: list[Found], cache: VectorCache | None, progress: Progress
) -> tuple[list[Prediction], Space | None, np.ndarray]:
    """Each image's answer; and, unless none can be read, a space with the readable ones in it."""
    sample = recogniser.examples_of(list(recogniser.classes)[:SAMPLED_CLASSES]).parted()[1]
    answers: list[Prediction] = []

    def vectors() -> Iterator[np.ndarray]:
        for image, seen in counted(
            recogniser.embed(images, cache), progress, "Looking", len(images)
        ):
            answers.append(recogniser.answer(image, seen, top=RIVALS))
            if not isinstance(seen, ImageError):
                yield seen.vector

    stream, space, parts = vectors(), None, []
    while len(part := np.array(list(itertools.islice(stream, AT_ONCE)), np.float32)):
        space = space or Space.fit(sample, part)
        parts.append(space(part))
    return answers, space, np.vstack(parts) if parts else part


def _proposal(
    number: int, members: list[int], answers: list[Prediction], strange: bool
) -> Proposal:
    own = [answers[place] for place in members]
    groups: dict[str | None, float] = {None: len(own) * LEAST_CONFIDENCE}
    for each in own:
        if each.group:
            groups[each.group] = groups.get(each.group, 0) + (each.group_confidence or 0)
    taken = sum(bool(each.label) and not each.provisional for each in own)
    return Proposal(
        number,
        members,
        [each.path for each in own],
        nearest=Counter(each.nearest or "" for each in own).most_common(1)[0][0],
        group=max(groups, key=groups.__getitem__),
        sure=2 * taken <= len(own) and not strange,
    )


def grow(database: Connection, found: Discovery, progress: Progress) -> Discovery:
    """Only provisional classes gain examples, and only the most typical of a large proposal."""
    checkpoint, classes = Checkpoint(database), catalogue.classes(database)
    sizes = catalogue.sizes(database)
    wanted: dict[str, list[int]] = {row.name: [] for row in classes.values() if row.provisional}
    room = {row.name: MOST_PROVISIONAL_EXAMPLES - sizes[n] for n, row in classes.items()}
    for place, row in enumerate(found.rows):
        if row.label and row.label in wanted:
            wanted[row.label].append(place)
    numbers = itertools.count(catalogue.last_class_id(database) + 1)
    free = (name for number in numbers if (name := f"new-{number}") not in room)
    new = {next(free): proposal.members for proposal in found.proposals if proposal.sure}
    report = Addition()
    for name, places in (wanted | new).items():
        waiting = (Labelled(found.images[place], str(place), name, "") for place in places)
        most = room.get(name, MOST_PROVISIONAL_EXAMPLES)
        # In turns, since images that the gallery has already take no room.
        while some := list(itertools.islice(waiting, max(0, most - report.added.get(name, 0)))):
            store(database, some, report, silent)
    founded = {name: added for name, added in report.added.items() if name in new}
    for name in founded:
        catalogue.put_class(
            database, catalogue.ensure_class(database, name), Class(name, None, True)
        )
    if report.added:
        refresh(database, progress)
        added = count(sum(report.added.values()), "example")
        checkpoint.record(f"grow by {added} and {count(len(founded), 'provisional class')}")
    rows = list(found.rows)
    for name in founded:
        for place in new[name]:
            rows[place] = replace(rows[place], label=name, provisional=True)
    joined = {name: added for name, added in report.added.items() if name not in new}
    return replace(found, rows=rows, founded=founded, joined=joined)
