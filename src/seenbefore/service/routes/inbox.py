"""Routes of the inbox."""

from collections import defaultdict
from collections.abc import Iterable

from fastapi import APIRouter, HTTPException, Response, UploadFile

from seenbefore.errors import ImageError
from seenbefore.gallery import Item
from seenbefore.names import clean
from seenbefore.results import Addition, Problem
from seenbefore.service.routes.gallery import AN_IMAGE, Id, picture
from seenbefore.service.schemas import Answer, Assigning, Cluster, Done, Items, Received
from seenbefore.service.state import AppState, Existing, Part, on, outdated, uploads
from seenbefore.wording import count


def routes(state: AppState) -> APIRouter:
    router, gallery, inbox = APIRouter(prefix="/inbox", tags=["inbox"]), state.gallery, state.inbox

    def clusters() -> list[Cluster]:
        images = inbox.images(state.waiting())
        ids = list(images)
        if not ids:
            return []
        found = gallery.discover(images.values(), cache=inbox.cache)
        others = defaultdict(list)
        for number, row in zip(ids, found.rows, strict=True):
            if not row.cluster:
                others[row.label].append(number)
        proposed = (
            Cluster(
                items=[ids[m] for m in p.members], proposed=True, nearest=p.nearest, group=p.group
            )
            for p in found.proposals
        )
        labels = sorted(others, key=lambda label: (label is None, label))
        return [*proposed, *(Cluster(items=others[label], label=label) for label in labels)]

    @router.get("")
    async def review() -> list[Cluster]:
        """Proposed classes, then images that go with a known class, then the rest."""
        return await on(state.reviewing, clusters)

    @router.get("/size")
    def size() -> int:
        return len(state.waiting())

    @router.post("")
    async def put(files: list[UploadFile], box: Part = None) -> Received:
        def keep(images: Iterable[Item]) -> Received:
            received, before = Received(items=[], failed=[]), inbox.ids()
            for image in images:
                try:
                    received.items.append(inbox.put(image))
                except ImageError as error:
                    received.failed.append(Problem(image.path or "", str(error)))
            received.pushed_out = len({*before, *received.items} - {*inbox.ids()})
            return received

        return await on(state.reviewing, keep, uploads(files, box))

    @router.get("/{item}/image", **AN_IMAGE)
    def image(item: Id, large: bool = False) -> Response:
        if not (jpeg := inbox.thumbnail(item, large)):
            raise HTTPException(404, "the inbox has no such image")
        return picture(jpeg)

    @router.post("/classify", response_model_exclude_unset=True)
    async def classify(asked: Items) -> list[Answer]:
        """What the gallery now says of those that still wait."""

        def answers() -> list[Answer]:
            images = inbox.images(asked.items).values()
            return list(map(Answer.of, gallery.classify(images, cache=inbox.cache)))

        return await on(state.reviewing, answers)

    @router.post("/assign")
    async def assign(asked: Assigning, existing: Existing = ()) -> Addition:
        """Make them examples. Those that are refused stay, and an undo brings back the others."""

        def enrol() -> Addition:
            inbox.settle(gallery.path)
            if not (images := inbox.as_examples(asked.items)):
                raise HTTPException(404, "the inbox no longer has these images")
            label, before = asked.label, gallery.last_change()
            report = gallery.add(images.values(), label, unknown=label is None, move=asked.move)
            stored = zip(images, gallery.stored_as(images.values()), strict=True)
            taken = [n for n, held in stored if held and held.label == (label and clean(label))]
            if (change := gallery.last_change()) and change != before:
                inbox.set_aside(taken, change)
            else:  # the class had them all
                inbox.dismissals.of_images(taken, change, "clear away")
            return report

        return await state.change(enrol, existing)

    @router.post("/dismiss")
    def dismiss(asked: Items) -> Done:
        """They are kept for as long as this can be undone."""
        dismissed = inbox.dismissals.of_images(asked.items, gallery.last_change())
        return Done(message=f"Dismissed {count(dismissed, 'image')}.")

    @router.delete("/dismissed")
    def erase_dismissed(expected: int | None = None) -> Done:
        """For good; if you say how many are `expected`, those or none."""
        if expected not in (None, len(ids := inbox.dismissals.images())):
            raise outdated(f"there are now {count(len(ids), 'dismissed image')}")
        inbox.erase(ids)
        return Done(message=f"Erased {count(len(ids), 'dismissed image')}.")

    return router
