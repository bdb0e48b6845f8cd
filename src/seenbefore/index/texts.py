"""Set a gallery's names and descriptions against its examples. A part of the one refit."""

from collections import Counter
from collections.abc import Mapping
from sqlite3 import Connection

import numpy as np

from seenbefore import priors
from seenbefore.encoders.phrases import VAGUE, Phrasebook, offered_phrases
from seenbefore.encoders.registry import TEXT_TOWER
from seenbefore.errors import MissingWeights
from seenbefore.scoring.descriptions import Descriptions
from seenbefore.scoring.examples import NEGATIVE, Examples
from seenbefore.scoring.name_evidence import NameEvidence
from seenbefore.scoring.texts import Texts
from seenbefore.store import catalogue, centres
from seenbefore.store.catalogue import Class


def phrases_of(classes: Mapping[int, Class], sizes: Counter[int]) -> dict[int, list[str]]:
    """Those that may stand for each class that has examples."""
    given = {
        label: (row.name, row.group, row.description)
        for label, row in classes.items()
        if sizes[label] and not row.provisional
    }
    return offered_phrases(given) if len(given) <= priors.MOST_NAMED else {}


def needs_text(database: Connection) -> bool:
    """Whether some description has no examples to stand in for it."""
    described = catalogue.classes(database).keys() - catalogue.sizes(database).keys()
    return bool(described or catalogue.negative_descriptions(database))


def embedded_phrases(phrases: Mapping[int, list[str]], book: Phrasebook) -> dict[int, np.ndarray]:
    book.learn(phrase for each in phrases.values() for phrase in each)
    return {label: book.vectors(each) for label, each in phrases.items()}


def fit_texts(database: Connection, gain: float, book: Phrasebook, large: bool) -> Texts:
    """`gain` is the text view's. Names may go unread for want of weights; descriptions may not."""
    classes, sizes = catalogue.classes(database), catalogue.sizes(database)
    strangers, means = _summary(database, large)
    phrases, lacked = phrases_of(classes, sizes), ""
    try:
        offered = embedded_phrases(phrases, book)
    except MissingWeights as error:
        read = {label: [p for p in each if p in book.known] for label, each in phrases.items()}
        phrases, lacked = {label: each for label, each in read.items() if each}, str(error)
        offered = embedded_phrases(phrases, book)
    names = NameEvidence.fit(means, {label: each / gain for label, each in offered.items()})
    chosen = zip(names.labels.tolist(), names.chosen, strict=True) if names else ()
    counted = {label: phrases[label][place] for label, place in chosen}

    described = {label: row.description or "" for label, row in classes.items() if not sizes[label]}
    negatives, descriptions = catalogue.negative_descriptions(database), None
    if described or negatives:
        texts = book.described([*described.values(), *negatives])
        descriptions = Descriptions.fit(
            np.array(list(described), int),
            texts[: len(described)],
            texts[len(described) :],
            book.vectors([VAGUE])[0],
            gain,
            Examples.joined([strangers, means]),
        )
    return Texts(book.used, counted, names, descriptions, lacked)


def _summary(database: Connection, large: bool) -> tuple[Examples, Examples]:
    """The images of no class, and the mean of each class, in the text view alone."""

    def narrowed(labels: np.ndarray, vectors: np.ndarray) -> Examples:
        part = vectors[:, -TEXT_TOWER.width :].reshape(len(labels), TEXT_TOWER.width)
        return Examples(labels, part.astype(np.float32))

    read = catalogue.embedded(database, [NEGATIVE] if large else None, patches=False, copies=False)
    strangers, own = narrowed(read.labels, read.vectors).parted()
    if large:
        own = narrowed(*centres.read(database))
        own = own[np.argsort(own.labels, kind="stable")]
    return strangers, own.class_means()
