"""Routes that show and change the gallery's classes and examples."""

from dataclasses import replace
from functools import lru_cache
from typing import Annotated, Any

from fastapi import APIRouter, Form, Path, Response, UploadFile

from seenbefore.results import Addition, ClassSummary, Example, Finding, Info
from seenbefore.service import schemas
from seenbefore.service.schemas import Done
from seenbefore.service.state import AppState, Find, on, uploads
from seenbefore.wording import count

Id = Annotated[int, Path(ge=0, le=schemas.LARGEST_ID)]
AN_IMAGE: dict[str, Any] = {
    "response_class": Response,
    "responses": {200: {"content": {"image/jpeg": {}}}},
}


def routes(state: AppState) -> APIRouter:
    """Class names travel in queries and bodies, never in paths, where a slash would split them."""
    router, gallery = APIRouter(tags=["gallery"]), state.gallery

    @router.get("/info")
    def info() -> Info:
        """Its `advice` also says when recent scores are far from the forecast."""
        held = gallery.info()
        return replace(held, advice=[*filter(None, [state.drift(lambda: held)]), *held.advice])

    @router.get("/classes")
    def classes() -> list[ClassSummary]:
        return gallery.classes()

    @router.post("/classes/rename")
    async def rename(asked: schemas.Renaming) -> Done:
        """This confirms a provisional class."""
        await on(state.changing, gallery.rename, asked.old, asked.new)
        return Done(message=f"Renamed {asked.old!r} to {asked.new!r}.")

    @router.post("/classes/merge")
    async def merge(asked: schemas.Merging) -> Done:
        await on(state.changing, gallery.merge, asked.labels, asked.into)
        return Done(message=f"Merged into {asked.into!r}.")

    @router.post("/classes/group")
    async def set_group(asked: schemas.Grouping) -> Done:
        await on(state.changing, gallery.add, label=asked.label, group=asked.group)
        return Done(message=f"Set the group of {asked.label!r}.")

    @router.post("/classes/describe")
    async def describe(asked: schemas.Describing) -> Addition:
        """Say in words what a class looks like, and make it if it is new."""
        label, text = asked.label, asked.description
        return await on(
            state.changing, gallery.add, label=label, unknown=label is None, describe=text
        )

    @router.delete("/classes")
    async def remove_class(label: str) -> Done:
        """For good."""
        erased = await on(state.changing, gallery.remove, label)
        return Done(message=f"Removed {label!r} and its {count(erased, 'example')}.")

    @router.get("/examples")
    def examples(label: str) -> list[Example]:
        return gallery.examples(label)

    @router.post("/examples")
    async def add(
        files: list[UploadFile], label: Annotated[str, Form()], find: Find = False
    ) -> Addition:
        """Add examples to a class, and make it if it is new."""
        return await on(state.changing, gallery.add, uploads(files), label, find=find)

    @router.get("/examples/{example}/image", **AN_IMAGE)
    def example_image(example: Id) -> Response:
        return picture(gallery.thumbnail(example))

    @router.post("/examples/move")
    async def move(asked: schemas.Moving) -> Done:
        await on(state.changing, gallery.move, asked.examples, asked.to)
        return Done(message=f"Moved {count(len(asked.examples), 'example')} to {asked.to!r}.")

    @router.delete("/examples/{example}")
    async def remove_example(example: Id) -> Done:
        """For good."""
        await on(state.changing, gallery.remove, example=example)
        return Done(message="Removed the example.")

    @router.get("/undo")
    def last_change() -> int | None:
        """The number of the change that can be taken back."""
        return gallery.last_change()

    @router.post("/undo")
    async def undo(change: int | None = None) -> Done:
        """Take back the last change; with its number, that one or none."""
        return Done(message=f"Took back: {await on(state.changing, gallery.undo, change)}.")

    @router.put("/goal")
    async def set_goal(goal: schemas.Goal) -> Info:
        """What the threshold aims at."""
        rates = goal.model_dump(exclude_none=True)
        return await on(state.changing, gallery.tune, balanced=not rates, **rates)

    findings = lru_cache(1)(lambda state: gallery.audit())

    @router.get("/audit")
    async def audit() -> list[Finding]:
        return await on(state.auditing, lambda: findings(gallery.state()))

    return router


def picture(jpeg: bytes) -> Response:
    return Response(jpeg, media_type="image/jpeg")
