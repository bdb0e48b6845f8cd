"""Routes that say how good the gallery is, and that tune it."""

from dataclasses import replace
from functools import lru_cache
from typing import Annotated

from fastapi import APIRouter, Form, UploadFile
from pydantic import Field, Json

from seenbefore.results import Finding, Info
from seenbefore.service.schemas import Done, Doubt, Goal
from seenbefore.service.state import AppState, Find, on, uploads

Edge = Annotated[float, Field(ge=0, le=1)]
Boxes = Annotated[
    Json[list[list[tuple[Edge, Edge, Edge, Edge]]]],
    Form(description="JSON: for each file, a list of left, top, right and bottom, in fractions"),
]


def routes(state: AppState) -> APIRouter:
    router, gallery = APIRouter(tags=["quality"]), state.gallery
    findings = lru_cache(1)(lambda state: gallery.audit())

    @router.get("/info")
    def info() -> Info:
        """Its `advice` also says when recent scores are far from the forecast."""
        held = gallery.info()
        return replace(held, advice=[*filter(None, [state.drift(lambda: held)]), *held.advice])

    @router.put("/goal")
    async def set_goal(goal: Goal) -> Info:
        """What the threshold aims at."""
        rates = goal.model_dump(exclude_none=True)
        return await state.change(lambda: gallery.tune(balanced=not rates, **rates))

    @router.put("/field")
    async def set_field(files: list[UploadFile], find: Find = False) -> Info:
        """Set the threshold by unlabelled images from the place of use. They are not kept."""
        return await state.change(lambda: gallery.tune(field=uploads(files), find=find))

    @router.delete("/field")
    async def forget_field() -> Info:
        return await state.change(lambda: gallery.tune(forget_field=True))

    @router.post("/scenes")
    async def teach(files: list[UploadFile], boxes: Boxes) -> Info:
        """Teach the finder where subjects are. The gallery keeps these scenes."""
        return await state.change(lambda: gallery.tune(finder=uploads(files), boxes=boxes))

    @router.get("/audit")
    async def audit(dismissed: bool = False) -> list[Finding]:
        """The findings that stand, or those that were dismissed."""
        return await on(
            state.auditing,
            lambda: state.inbox.dismissals.sifted(findings(gallery.state()), dismissed),
        )

    @router.post("/audit/dismiss")
    def dismiss(asked: Doubt) -> Done:
        """The page no longer shows it; the `audit` command still does."""
        state.inbox.dismissals.of_finding(asked.kind, asked.examples, gallery.last_change())
        return Done(message="Dismissed the finding.")

    return router
