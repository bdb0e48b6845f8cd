"""A gallery as a scikit-learn classifier of images."""

import os
from collections.abc import Iterable, Iterator
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import column_or_1d
from sklearn.utils.validation import check_is_fitted

from seenbefore.errors import ImageError
from seenbefore.files import PathLike
from seenbefore.gallery import Gallery
from seenbefore.names import clean, is_clip_name, label_text
from seenbefore.results import Prediction
from seenbefore.wording import count

__all__ = ["OpenSetClassifier"]


class OpenSetClassifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """Names images, or says that they are of none of its classes.

    `X` has one image in each place: paths, bytes, PIL images or RGB arrays, in a list, an array or
    a frame of one column. `unknown_label` is what `predict` says for an unknown image: by default
    "unknown", or -1 where labels are numbers. Images that have it in `y` are negatives. `encoder`
    and `keep_known` are as for `Gallery.tune`.

    Once fitted it has `classes_`, the labels in `y`, and `gallery_`, which is pickled with it.
    """

    def __init__(
        self,
        *,
        unknown_label: Any = None,
        keep_known: float | None = None,
        encoder: PathLike | None = None,
    ) -> None:
        self.unknown_label, self.keep_known, self.encoder = unknown_label, keep_known, encoder

    def fit(self, X: Iterable[Any], y: Iterable[Any]) -> Self:
        images, gallery = _images(X), Gallery()
        if not 0 < len(images) == len(labels := column_or_1d(y)):
            raise ValueError(f"X has {count(len(images), 'image')}, and y {len(labels):,} labels")
        if not all(map(label_text, labels)):
            raise ValueError("y lacks some labels; leave those images out")
        classes, columns = np.unique(labels, return_inverse=True)
        usual = "unknown" if isinstance(classes[0], str) else -1
        unknown = usual if self.unknown_label is None else self.unknown_label
        names = [None if label == unknown else clean(str(label)) for label in classes.tolist()]
        if len(set(names)) < len(names):
            raise ValueError("some labels differ only in their spaces; make them the same")

        pairs = list(zip(images, (names[column] for column in columns), strict=True))
        known = [pair for pair in pairs if pair[1]]
        reports = [gallery.add([i for i, _ in known], [n for _, n in known], encoder=self.encoder)]
        if negatives := [image for image, name in pairs if not name]:
            reports.append(gallery.add(negatives, unknown=True))
        if failed := [problem for report in reports for problem in report.failed]:
            raise ImageError(": ".join(failed[0]))
        if self.keep_known is not None:
            gallery.tune(keep_known=self.keep_known)
        self.classes_, self.unknown_label_, self.gallery_ = classes, unknown, gallery
        self._names = names
        return self

    def predict(self, X: Iterable[Any]) -> np.ndarray:
        """(n,): a label of `y`, or the `unknown_label`."""
        answers, unknown = list(self._answers(X, every_class=False)), self.unknown_label_
        mixed = isinstance(unknown, str) != isinstance(self.classes_[0], str)
        labels = np.append(self.classes_.astype(object) if mixed else self.classes_, [unknown])
        columns = {name: column for column, name in enumerate(self._names)} | {None: -1}
        return labels[[columns[answer.label] for answer in answers]]

    def predict_proba(self, X: Iterable[Any]) -> np.ndarray:
        """(n, classes), and each row sums to 1. So unless `y` had the `unknown_label`, these are
        the chances given that the image is known."""
        chances = (self.gallery_.probabilities(answer) for answer in self._answers(X))
        table = self._table(chances, lacking=0).clip(np.finfo(float).tiny)
        return table / table.sum(axis=1, keepdims=True)

    def decision_function(self, X: Iterable[Any]) -> np.ndarray:
        """(n, classes): each class's score less the threshold, so an unknown image has none above
        0. For two classes it is (n,), the second's lead, as scikit-learn expects."""
        table = self._table(map(_margins, self._answers(X)), lacking=np.finfo(np.float32).min)
        return table[:, 1] - table[:, 0] if table.shape[1] == 2 else table

    def score_samples(self, X: Iterable[Any]) -> np.ndarray:
        """(n,): the best score less the threshold. Below 0, the image is unknown."""
        return np.array([-_margins(answer)[None] for answer in self._answers(X, every_class=False)])

    def _answers(self, X: Iterable[Any], every_class: bool = True) -> Iterator[Prediction]:
        check_is_fitted(self)
        images, top = _images(X), len(self._names) if every_class else 1
        for place, answer in enumerate(self.gallery_.classify(images, top=top)):
            if answer.error:
                raise ImageError(f"{answer.path or f'image {place + 1}'}: {answer.error}")
            yield answer

    def _table(self, rows: Iterable[dict[str | None, float]], lacking: Any) -> np.ndarray:
        """A class is `lacking` if each of its images was another's already."""
        cells = [[row.get(name, lacking) for name in self._names] for row in rows]
        return np.array(cells, float).reshape(-1, len(self._names))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.one_d_array = tags.input_tags.string = True
        return tags


def _images(X: Any) -> list[Any]:
    if isinstance(X, str | bytes) or not isinstance(X, Iterable):
        raise TypeError("X must be a list or an array of images; for a folder, use a Gallery")
    if len(shape := list(getattr(X, "shape", ()))) == 2:
        if shape[1] != 1:
            raise ValueError(f"X must have one column of images, not {shape[1]:,} of features")
        X = np.asarray(X)[:, 0]
    elif len(shape) == 3 and shape[2] in (1, 3, 4):
        raise ValueError("X looks like one image; put it in a list")
    for image in (images := list(X)):
        if isinstance(image, str | os.PathLike) and (
            os.path.isdir(image) or is_clip_name(str(image))
        ):
            raise ValueError(f"X must hold single images, and {image} is a folder or a clip")
    return images


def _margins(answer: Prediction) -> dict[str | None, float]:
    assert answer.score is not None and answer.threshold is not None
    margins = {name: score - answer.threshold for name, score in answer.scores.items()}
    return margins | {None: answer.threshold - answer.score}
