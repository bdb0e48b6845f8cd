"""Routes that show and change the gallery's classes and examples."""

from typing import Annotated, Any

from fastapi import APIRouter, Form, HTTPException, Path, Query, Response, UploadFile

from seenbefore.results import Addition, ClassSummary, Example
from seenbefore.service import schemas
from seenbefore.service.schemas import Done
from seenbefore.service.state import AppState, Existing, Find, Part, box_unless, on, uploads
from seenbefore.wording import count

Id = Annotated[int, Path(ge=0, le=schemas.LARGEST_ID)]
AN_IMAGE: dict[str, Any] = {
    "response_class": Response,
    "responses": {200: {"content": {"image/jpeg": {}}}},
}


def routes(state: AppState) -> APIRouter:
    """Class names travel in queries and bodies, never in paths, where a slash would split them."""
    router, gallery = APIRouter(tags=["gallery"]), state.gallery

    @router.get("/classes")
    def classes() -> list[ClassSummary]:
        return gallery.classes()

    @router.post("/classes/rename")
    async def rename(asked: schemas.Renaming, existing: Existing = ()) -> Done:
        """This confirms a provisional class."""
        await state.change(lambda: gallery.rename(asked.old, asked.new), existing)
        return Done(message=f"Renamed {asked.old!r} to {asked.new!r}.")

    @router.post("/classes/merge")
    async def merge(asked: schemas.Merging, existing: Existing = ()) -> Done:
        await state.change(lambda: gallery.merge(asked.labels, asked.into), existing)
        return Done(message=f"Merged into {asked.into!r}.")

    @router.post("/classes/group")
    async def set_group(asked: schemas.Grouping, existing: Existing = ()) -> Done:
        await state.change(lambda: gallery.add(label=asked.label, group=asked.group), existing)
        return Done(message=f"Set the group of {asked.label!r}.")

    @router.post("/classes/describe")
    async def describe(asked: schemas.Describing, existing: Existing = ()) -> Addition:
        """Say in words what a class looks like, and make it if it is new."""
        label, text = asked.label, asked.description
        return await state.change(
            lambda: gallery.add(label=label, unknown=label is None, describe=text), existing
        )

    @router.post("/classes/names")
    async def add_names(asked: schemas.Naming) -> Addition:
        """Make classes from their names alone."""
        return await state.change(lambda: gallery.add(descriptions=asked.names))

    @router.get("/examples")
    def examples(label: str | None = None, unknown: bool = False) -> list[Example]:
        """Those of a class, or the images of no class."""
        if label is None and not unknown:
            raise HTTPException(422, "give a label, or unknown=true")
        return gallery.examples(label, unknown=unknown)

    @router.post("/examples")
    async def add(
        files: list[UploadFile],
        label: Annotated[list[str], Form(description="One for all files, or one for each")],
        find: Find = False,
        box: Part = None,
        move: Annotated[bool, Query(description=schemas.MOVE)] = False,
        existing: Existing = (),
    ) -> Addition:
        """Add examples to a class, and make it if it is new."""
        images, labels = uploads(files, box_unless(find, box)), label if label[1:] else label[0]
        return await state.change(
            lambda: gallery.add(images, labels, move=move, find=find), existing
        )

    @router.post("/examples/match")
    async def match(files: list[UploadFile], box: Part = None) -> list[Example | None]:
        """For each file, the example that it is already, if any."""
        return await on(state.reviewing, gallery.stored_as, uploads(files, box))

    @router.post("/examples/list")
    def listed(asked: schemas.Examples) -> list[Example]:
        """Those of these examples that still exist."""
        wanted = set(asked.examples)
        return [each for each in gallery.examples() if each.id in wanted]

    @router.get("/examples/{example}/image", **AN_IMAGE)
    def example_image(example: Id, large: bool = False) -> Response:
        return picture(gallery.thumbnail(example, large))

    @router.post("/examples/move")
    async def move(asked: schemas.Moving, existing: Existing = ()) -> Done:
        await state.change(lambda: gallery.move(asked.examples, asked.to), existing)
        return Done(message=f"Moved {count(len(asked.examples), 'example')} to {asked.to!r}.")

    return router


def picture(jpeg: bytes) -> Response:
    return Response(jpeg, media_type="image/jpeg")
