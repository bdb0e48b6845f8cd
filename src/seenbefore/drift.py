"""Notice when answers are far from what a gallery forecast."""

import threading
from collections import deque
from collections.abc import Callable
from statistics import median

from seenbefore import priors
from seenbefore.results import Forecast, Info, Prediction

REMEMBERED = 500  # answers


class DriftWatch:
    """Unknown queries lower the scores too, and nobody knows how many there are. So it judges by
    the accepted ones, and by their share only when that is very small."""

    def __init__(self) -> None:
        self._recent: deque[tuple[float, bool, bool]] = deque(maxlen=REMEMBERED)
        self._lock, self._threshold = threading.Lock(), 0.0

    def note(self, answer: Prediction) -> None:
        if answer.score is not None and answer.threshold is not None:
            with self._lock:
                if answer.threshold != self._threshold:  # the forecast has changed with it
                    self._recent.clear()
                self._threshold = answer.threshold
                self._recent.append((answer.score, answer.label is not None, answer.worn))

    def warning(self, info: Callable[[], Info], gallery: str) -> str | None:
        """`gallery` is its name as a shell takes it."""
        with self._lock:
            recent, threshold = list(self._recent), self._threshold
        if len(recent) < priors.FEWEST_FOR_DRIFT or not (expected := (held := info()).expected):
            return None
        if not (sign := _sign(recent, expected, threshold)):
            return None
        remedy = f"To set the threshold from them: seenbefore tune {gallery} --field FOLDER"
        if len(held.classes) == 1:
            remedy = "Add some of them as examples, and others with add --unknown."
        return f"{sign}, so the forecast may not hold for these images. {remedy}"


def _sign(
    recent: list[tuple[float, bool, bool]], expected: Forecast, threshold: float
) -> str | None:
    accepted = [score for score, known, _ in recent if known]
    if not expected.field_images and 2 * sum(worn for *_, worn in recent) > len(recent):
        return "Most images are poorer than the examples"
    usual_share = (1 - expected.unknown_share) * expected.known_accepted
    if len(accepted) < priors.FEW_ACCEPTED * usual_share * len(recent):
        return "Far fewer images were accepted than expected"
    if (usual := expected.usual_score) is None or not accepted:
        return None
    lacking = 1 / 2 - sum(score >= usual for score in accepted) / len(accepted)
    by_chance = priors.DRIFT_ERRORS / 2 / len(accepted) ** 0.5
    dropped = usual - median(accepted) > priors.DRIFT_DROP * (usual - threshold)
    if dropped and lacking > max(priors.DRIFT_SHARE, by_chance):
        return "Accepted images score far lower than expected"
    return None
