"""Routes that ask the gallery about images."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from typing import Annotated

from fastapi import APIRouter, Form, HTTPException, Query, Request, Response, UploadFile

from seenbefore.errors import SeenBeforeError
from seenbefore.gallery import Item
from seenbefore.results import Prediction
from seenbefore.service.routes.gallery import AN_IMAGE, picture
from seenbefore.service.schemas import Answer, Discovered, Explained, Heat, Vectors
from seenbefore.service.state import AppState, Find, Part, box_unless, on, uploaded, uploads

Top = Annotated[int, Query(ge=1, le=100, description="Counts the nearest class and its runners-up")]
Names = Annotated[list[str] | None, Form(description="Candidates; repeat the field for each")]
_BINARY = {"type": "string", "format": "binary"}
_FORM = {"type": "object", "properties": {"file": _BINARY}, "required": ["file"]}
_BODIES = {
    "application/octet-stream": {"schema": _BINARY},
    "multipart/form-data": {"schema": _FORM},
}


def routes(state: AppState) -> APIRouter:
    router, gallery = APIRouter(tags=["answers"]), state.gallery

    def noted(image: Item, answer: Prediction) -> Answer:
        state.count(answer)
        if state.collect and (answer.unsure or answer.kind == "unknown"):
            with suppress(SeenBeforeError):  # a full disk must not cost the answer
                state.inbox.put(replace(image, box=answer.box))
        return Answer.of(answer)

    def answers(images: Iterable[Item], top: int, find: bool) -> list[Answer]:
        listed = list(images)
        return [noted(listed[a.index], a) for a in gallery.classify(listed, top=top, find=find)]

    def scene(image: Item, top: int) -> list[Answer]:
        if (found := answers([image], top, find=True))[0].error:
            gallery.classify_one(image)  # raises it, with the status of its kind
        return found

    @router.post(
        "/classify",
        response_model_exclude_unset=True,
        openapi_extra={"requestBody": {"required": True, "content": _BODIES}},
    )
    async def classify(
        request: Request, top: Top = 1, find: Find = False, box: Part = None
    ) -> Answer | list[Answer]:
        """Name one image, sent as the body itself or as the form field `file`. With `find`, the
        answer is a list."""
        if request.headers.get("content-type", "").startswith("multipart/"):
            async with request.form(max_files=1) as form:
                if (file := form.get("file")) is None or isinstance(file, str):
                    raise HTTPException(422, "send the image as the form field 'file'")
                image = uploaded(await file.read(), file.filename)
        else:
            image = uploaded(await request.body(), None)
        image = image.part(box_unless(find, box))
        await state.prepare(find)
        with state.seconds.time():
            if find:
                return await on(state.answering, scene, image, top)
            return await on(
                state.answering, lambda: noted(image, gallery.classify_one(image, top=top))
            )

    @router.post("/classify/many", response_model_exclude_unset=True)
    async def classify_many(
        files: list[UploadFile], top: Top = 1, find: Find = False
    ) -> list[Answer]:
        """An answer for each file, or with `find` for each subject, in order."""
        await state.prepare(find)
        with state.seconds.time():
            return await on(state.answering, answers, uploads(files), top, find)

    @router.post("/explain")
    async def explain(
        file: UploadFile, against: str | None = None, box: Part = None, find: Find = False
    ) -> Explained:
        """The answer with its heat maps. `against` asks why the image is not of that class.
        `find` serves for a scene with one subject; of several, give one's `box`."""

        def explained() -> Explained:
            found = gallery.explain(next(uploads([file])), against=against, box=box, find=find)
            maps = [Heat(title=m.title, image=found.data_url(m)) for m in found.maps]
            answer, image = Answer.of(found.prediction), found.data_url()
            return Explained(
                answer=answer, image=image, maps=maps, examples=found.examples, note=found.note
            )

        return await on(state.reviewing, explained)

    @router.post("/preview", **AN_IMAGE)
    async def preview(file: UploadFile) -> Response:
        """The image as it is read, for a browser that cannot show its format."""
        return picture(await on(state.reviewing, next(uploads([file])).preview))

    @router.post("/discover")
    async def discover(
        files: list[UploadFile], find: Find = False, names: Names = None
    ) -> Discovered:
        """Propose new classes among the files."""
        found = await on(state.reviewing, gallery.discover, uploads(files), names=names, find=find)
        return Discovered(rows=found.rows, proposals=found.proposals)

    @router.post("/embed")
    async def embed(files: list[UploadFile], find: Find = False) -> Vectors:
        """The vectors that the gallery compares, each of length 1."""

        def vectors() -> Vectors:
            found = gallery.embed(uploads(files), find=find)
            return Vectors(**vars(found) | {"vectors": found.vectors.tolist()})

        await state.prepare(find)
        return await on(state.reviewing, vectors)

    return router
