"""Routes of the inbox."""

from collections import defaultdict
from collections.abc import Iterable

from fastapi import APIRouter, HTTPException, Response, UploadFile

from seenbefore.errors import ImageError
from seenbefore.gallery import Item
from seenbefore.results import Addition, Problem
from seenbefore.service.routes.gallery import AN_IMAGE, Id, picture
from seenbefore.service.schemas import Assigning, Cluster, Done, Items, Received
from seenbefore.service.state import AppState, on, uploads
from seenbefore.wording import count


def routes(state: AppState) -> APIRouter:
    router, gallery, inbox = APIRouter(prefix="/inbox", tags=["inbox"]), state.gallery, state.inbox

    def clusters() -> list[Cluster]:
        images = inbox.images(inbox.ids())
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
        return len(inbox.ids())

    @router.post("")
    async def put(files: list[UploadFile]) -> Received:
        def keep(images: Iterable[Item]) -> Received:
            received, before = Received(items=[], failed=[]), inbox.ids()
            for image in images:
                try:
                    received.items.append(inbox.put(image))
                except ImageError as error:
                    received.failed.append(Problem(image.path or "", str(error)))
            received.pushed_out = len({*before, *received.items} - {*inbox.ids()})
            return received

        return await on(state.reviewing, keep, uploads(files))

    @router.get("/{item}/image", **AN_IMAGE)
    def image(item: Id) -> Response:
        if not (jpeg := inbox.thumbnail(item)):
            raise HTTPException(404, "the inbox has no such image")
        return picture(jpeg)

    @router.post("/assign")
    async def assign(asked: Assigning) -> Addition:
        """Make them examples, and take them out of the inbox."""

        def enrol() -> Addition:
            if not (images := inbox.images(asked.items)):
                raise HTTPException(404, "the inbox no longer has these images")
            report = gallery.add(images.values(), asked.label, unknown=asked.label is None)
            inbox.drop(images)
            return report

        return await on(state.changing, enrol)

    @router.post("/dismiss")
    def dismiss(asked: Items) -> Done:
        return Done(message=f"Dismissed {count(inbox.drop(asked.items), 'image')}.")

    return router
