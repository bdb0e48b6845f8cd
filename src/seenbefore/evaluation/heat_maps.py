"""Heat maps for an evaluation's worst cases."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress

import numpy as np

from seenbefore.errors import SeenBeforeError
from seenbefore.evaluation.mistakes import Picture
from seenbefore.evaluation.outcomes import Outcomes
from seenbefore.evaluation.test_set import Case, TestSet
from seenbefore.explain.explainer import METHODS, Explainer
from seenbefore.images.decode import thumbnail
from seenbefore.index.predictor import Predictor
from seenbefore.inputs.items import Item
from seenbefore.progress import silent

MISNAMED, WEAK_CLASSES, AVERAGED = 3, 2, 3  # each image takes about a third of a second


def worst_cases(
    predictor: Predictor,
    case: Case,
    test: TestSet | None,
    outcomes: Outcomes,
    weakest: list[str],
) -> Callable[[], dict[str, list[list[Picture]]]]:
    """Drawn only when a report is written."""
    names = [row.name for row in case.classes.values()]
    wrong = np.flatnonzero(outcomes.misnamed)
    rising = wrong[np.argsort(outcomes.score[wrong])].tolist()
    by_pair = {(outcomes.truth[row], outcomes.best[row]): row for row in rising}
    misnamed = sorted(by_pair.values(), key=lambda row: -outcomes.score[row])[:MISNAMED]

    def prepared(
        explainer: Explainer, labels: Sequence[str], rows: np.ndarray | list[int]
    ) -> tuple[Explainer, list[Item]]:
        queries = outcomes.query[rows].tolist()
        if test:
            return explainer, [test.items[query] for query in queries]
        hidden = [case.subset.example(query) for query in queries]
        return explainer.without(labels, hidden), explainer.items(hidden)

    def side_by_side(whole: Explainer) -> Iterator[list[Picture]]:
        for row in misnamed:
            with suppress(SeenBeforeError):  # the image has gone
                labels = names[outcomes.truth[row]], names[outcomes.best[row]]
                explainer, (image,) = prepared(whole, labels, [row])
                maps = map(thumbnail, explainer.side_by_side(image, labels))
                yield list(map(Picture, ("its class", "the answer"), labels, maps))

    def averages(whole: Explainer) -> Iterator[list[Picture]]:
        for label in weakest[:WEAK_CLASSES]:
            rows = np.flatnonzero(outcomes.named & (outcomes.truth == names.index(label)))
            with suppress(SeenBeforeError):  # none was named right
                explainer, images = prepared(
                    whole, [label], rows[: AVERAGED if test else len(rows) // 2][:AVERAGED]
                )
                found = explainer.average(label, images, METHODS[0], silent)
                yield [
                    Picture(f"average of {found.images}", label, thumbnail(found.image)),
                    Picture("average map", label, thumbnail(found.map.over(found.image))),
                ]

    def draw() -> dict[str, list[list[Picture]]]:
        explainer = Explainer(predictor)
        return {"misnamed": list(side_by_side(explainer)), "averages": list(averages(explainer))}

    return draw
