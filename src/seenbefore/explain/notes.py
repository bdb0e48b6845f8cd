"""Say what names and descriptions did to one answer."""

from seenbefore.index.reader import Revision
from seenbefore.scoring.examples import Examples
from seenbefore.scoring.model import Model, Scores
from seenbefore.scoring.name_evidence import text_cosines


def note_on_texts(revision: Revision, model: Model, query: Examples, scores: Scores) -> str | None:
    label, by_name, sentences = int(scores.best[0]), scores.by_name[0], []
    column, row = int(scores.similarities[0].argmax()), revision.classes[label]
    if label in revision.described:
        sentences.append(f"{row.name!r} has no example; it was matched as {row.description!r}.")
    elif by_name.any():
        if gained := by_name[column]:
            change = f"{'raised' if gained > 0 else 'lowered'} its score by {abs(gained):.2f}"
            sentences.append(f"The name, read as {revision.texts.phrases[label]!r}, {change}.")
        alone = int((scores.similarities[0, : len(by_name)] - by_name).argmax())
        if alone != column:
            other = revision.classes[int(model.labels[alone])].name
            sentences.append(f"By the examples alone, {other!r} would be nearest.")
    described = revision.fit.descriptions
    if described and scores.score[0] == described.ceilings(query.vectors, scores.best)[0]:
        nearest = text_cosines(query.vectors, described.negatives)[0].argmax()
        text = revision.negative_descriptions[nearest]
        sentences.append(f"Its likeness to {text!r}, which is no class, held the score down.")
    return " ".join(sentences) or None
