"""Fetch ahead of time the weights that a gallery needs, or all of them."""

from pathlib import Path

from seenbefore.encoders.registry import BUILT_IN, FINDER_ENCODER
from seenbefore.encoders.spec import COLOUR
from seenbefore.encoders.weights import locate
from seenbefore.files import PathLike, user_path
from seenbefore.progress import Progress, silent, watched_by
from seenbefore.store import scenes, state
from seenbefore.store.database import reading


def download(
    gallery: PathLike | None = None, *, into: PathLike | None = None, progress: Progress = silent
) -> list[Path]:
    """Prepare for use without a network; returns the files, each of them checked.

    With a `gallery`, it fetches just what that needs to answer and to be changed. `into` is a
    folder for `SEENBEFORE_WEIGHTS`; without it, files go where seenbefore looks on this machine.
    """
    names = list(BUILT_IN) if gallery is None else _encoders_of(user_path(gallery))
    folder = None if into is None else user_path(into)
    with watched_by(progress):
        return [
            locate(name, release, folder, asked=True)
            for name in names
            for encoder in [BUILT_IN[name]]
            for release in (encoder.release, *(encoder.text.releases if encoder.text else ()))
        ]


def _encoders_of(path: Path) -> list[str]:
    """An encoder of the user's own lies in the gallery, but for what it shares with a built-in."""
    with reading(path) as database:
        encoders, tuning = state.encoders(database), state.tuning(database)
        finders = [FINDER_ENCODER] * bool(scenes.ids(database))
    views = [*encoders.views, *(tuning.config.features.gains if tuning else ())]
    bases = (encoders.pretrained(view.encoder) for view in views if view != COLOUR)
    return list(dict.fromkeys(base.name for base in (*bases, *finders) if base))
