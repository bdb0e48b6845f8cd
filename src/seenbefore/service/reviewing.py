"""Routes of the inbox."""

from collections import defaultdict
from collections.abc import Iterable

from fastapi import APIRouter, HTTPException, Response, UploadFile

from seenbefore.errors import ImageError
from seenbefore.gallery.results import Addition, Problem
from seenbefore.images.decode import decode, thumbnail
from seenbefore.images.find import Found
from seenbefore.service.answering import picture
from seenbefore.service.curating import AN_IMAGE, Id
from seenbefore.service.desk import Desk, on, uploads
from seenbefore.service.schemas import Assigning, Done, Heap, Items, Received
from seenbefore.wording import count


def routes(desk: Desk) -> APIRouter:
    router, gallery, inbox = APIRouter(prefix="/inbox", tags=["inbox"]), desk.gallery, desk.inbox

    def heaps() -> list[Heap]:
        images = inbox.images(inbox.ids())
        ids = list(images)
        if not ids or not gallery.classes():
            return [Heap(items=ids)] if ids else []
        found = gallery.discover(images.values(), cache=desk.vectors)
        others = defaultdict(list)
        for number, row in zip(ids, found.rows, strict=True):
            if not row.cluster:
                others[row.label].append(number)
        proposed = (
            Heap(items=[ids[m] for m in p.members], proposed=True, nearest=p.nearest, group=p.group)
            for p in found.proposals
        )
        labels = sorted(others, key=lambda label: (label is None, label))
        return [*proposed, *(Heap(items=others[label], label=label) for label in labels)]

    @router.get("")
    async def review() -> list[Heap]:
        """Proposed classes, then images that go with a known class, then the rest."""
        return await on(desk.reviewing, heaps)

    @router.get("/size")
    def size() -> int:
        return len(inbox.ids())

    @router.post("")
    async def put(files: list[UploadFile]) -> Received:
        def keep(images: Iterable[Found]) -> Received:
            received, before = Received(items=[], failed=[]), inbox.ids()
            for image in images:
                try:
                    received.items.append(inbox.put(image))
                except ImageError as error:
                    received.failed.append(Problem(image.path or "", str(error)))
            received.pushed_out = len({*before, *received.items} - {*inbox.ids()})
            return received

        return await on(desk.reviewing, keep, uploads(files))

    @router.get("/{item}/image", **AN_IMAGE)
    def image(item: Id) -> Response:
        if not (found := inbox.images([item])):
            raise HTTPException(404, "the inbox has no such image")
        return picture(thumbnail(decode(found[item])))

    @router.post("/assign")
    async def assign(asked: Assigning) -> Addition:
        """Make them examples, and take them out of the inbox."""

        def enrol() -> Addition:
            if not (images := inbox.images(asked.items)):
                raise HTTPException(404, "the inbox no longer has these images")
            report = gallery.add(images.values(), asked.label, unknown=asked.label is None)
            inbox.drop(images)
            return report

        return await on(desk.changing, enrol)

    @router.post("/dismiss")
    def dismiss(asked: Items) -> Done:
        return Done(message=f"Dismissed {count(inbox.drop(asked.items), 'image')}.")

    return router
