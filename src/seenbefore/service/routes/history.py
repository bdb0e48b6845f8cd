"""Routes that take changes back, and those that erase for good."""

from collections import Counter

from fastapi import APIRouter

from seenbefore.results import Example
from seenbefore.service.routes.gallery import Id
from seenbefore.service.schemas import Confirmed, Done, Removal, Selection, Status, Undoable
from seenbefore.service.state import AppState, outdated
from seenbefore.wording import count

SHOWN = 12  # pictures of what a removal would erase


def routes(state: AppState) -> APIRouter:
    router, gallery, inbox = APIRouter(tags=["undo and removal"]), state.gallery, state.inbox

    def undoable() -> Undoable | None:
        changes = gallery.changes()
        if dismissal := inbox.dismissals.last_since(changes[0].number if changes else None):
            last, path = dismissal, f"dismissals/{dismissal.number}/undo"
        elif changes:
            last, path = changes[0], f"undo?change={changes[0].number}"
        else:
            return None
        return Undoable(description=last.description, path=path)

    def selected(asked: Selection) -> list[Example]:
        return gallery.examples(asked.label, example=asked.examples, unknown=asked.unknown)

    @router.get("/status")
    def status() -> Status:
        """What the page needs to keep up with changes, wherever they were made."""
        waiting = state.waiting()
        return Status(
            state=gallery.state(),
            waiting=waiting,
            room=max(0, inbox.most - len(waiting)),
            dismissed=len(inbox.dismissals.images()),
            undo=undoable(),
        )

    @router.get("/undo")
    def last_change() -> int | None:
        """The number of the change that can be taken back."""
        return gallery.last_change()

    @router.post("/undo")
    async def undo(change: int | None = None) -> Done:
        """Take back the last change; with its number, that one or none."""
        return Done(message=f"Took back: {await state.change(lambda: gallery.undo(change))}.")

    @router.post("/dismissals/{dismissal}/undo")
    async def undo_dismissal(dismissal: Id) -> Done:
        """Bring back dismissed images of the inbox, or a finding."""
        return Done(
            message=f"Took back: {await state.change(lambda: inbox.dismissals.undo(dismissal))}."
        )

    @router.post("/removals/preview")
    def preview(asked: Selection) -> Removal:
        """This changes nothing."""
        seen = gallery.state()  # first, so that any change from here on is noticed
        examples = selected(asked)
        losses, whole = Counter(each.label for each in examples), asked.examples is None
        gone = [
            row
            for row in gallery.classes()
            if losses[row.name] == row.examples and (row.examples or row.name == asked.label)
        ]
        texts = gallery.info().unknown_descriptions if whole and asked.unknown else []
        return Removal(
            examples=len(examples),
            first=examples[:SHOWN],
            classes=[row.name for row in gone],
            descriptions=[*texts, *(row.description for row in gone if row.description)],
            scenes=bool(examples and gallery.scenes()),
            changes=len(gallery.changes()),
            state=seen,
        )

    @router.post("/removals")
    async def remove(asked: Confirmed) -> Done:
        """For good, and only if the gallery is as it was at the preview."""

        def erase() -> int:
            examples = selected(asked)
            if gallery.state() != asked.confirmed:
                raise outdated("the gallery has changed since you were asked")
            return gallery.remove(
                asked.label, example=asked.examples, unknown=asked.unknown, confirmed=examples
            )

        return Done(message=f"Erased {count(await state.change(erase), 'example')}.")

    @router.delete("/classes")
    async def remove_class(label: str) -> Done:
        """For good, and without a preview."""
        erased = await state.change(lambda: gallery.remove(label))
        return Done(message=f"Removed {label!r} and its {count(erased, 'example')}.")

    @router.delete("/examples/{example}")
    async def remove_example(example: Id) -> Done:
        """For good, and without a preview."""
        await state.change(lambda: gallery.remove(example=example))
        return Done(message="Removed the example.")

    return router
