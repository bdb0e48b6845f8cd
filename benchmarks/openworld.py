"""Discovery, growth, groups and the audit, with default settings, in percent."""

import resource
import shutil
import time
from collections import Counter
from pathlib import Path

import numpy as np
from sklearn.cluster import KMeans
from tasks import Task, classes_of, copy_by_class, print_header, print_row, run_part

from seenbefore import Gallery
from seenbefore.arrays import unit
from seenbefore.discovery.clustering import cluster, cluster_alone
from seenbefore.discovery.cold_start import config_for
from seenbefore.discovery.novelty import Verdicts
from seenbefore.encoders.embedder import Embedder
from seenbefore.encoders.encoder_set import EncoderSet
from seenbefore.inputs.items import Item
from seenbefore.progress import silent

PILES, FIRST_CLASSES, SWAPPED, DRAWS = 10, 20, 0.05, 3


def enrolled(paths: list[Path], work: Path, name: str, groups: Path | None = None) -> Gallery:
    gallery = Gallery(work / f"{name}.gallery")
    gallery.add(copy_by_class(paths, work / name), groups=groups)
    return gallery


def pair_f1(truth: list, proposed: list) -> float:
    def pairs(keys: list) -> int:
        return sum(n * (n - 1) // 2 for key, n in Counter(keys).items() if key is not None)

    both = pairs([key for key in zip(truth, proposed, strict=True) if None not in key])
    return 200 * both / (pairs(truth) + pairs(proposed))


def discovery(folder: Path, work: Path) -> None:
    """Known test images, alone, with 20 images of each new class, and with 1 to 20."""
    task, random = Task.read(folder, 5), np.random.default_rng(0)
    gallery = enrolled(task.examples, work, "gallery")
    known = [path for path, is_known in zip(task.queries, task.known, strict=True) if is_known]
    names = (folder / "unknown.txt").read_text().split()
    tail = random.permutation(np.geomspace(1, 20, len(names)).round().astype(int))
    cells = []
    for sizes in ([20] * len(names), tail):
        new = [
            p
            for name, n in zip(names, sizes, strict=True)
            for p in sorted(folder.glob(f"*/{name}/*"))[:n]
        ]
        found = gallery.discover([*known, *new])
        truth = [None] * len(known) + [path.parent.name for path in new]
        cells += [pair_f1(truth, [row.cluster for row in found.rows]), len(found.proposals)]
    print_header(
        "set", "new classes", "pair F1", "proposals", "long-tailed", "proposals", "known alone"
    )
    print_row(folder.name, len(names), *cells, len(gallery.discover(known).proposals))


def cold(folder: Path, work: Path) -> None:
    """No gallery, and ten test images each of 30 classes. K-means has the same vectors, and is
    told the number of classes. The candidate names are those of all the set's classes."""
    names, results = sorted(path.name for path in folder.glob("test/*")), []
    for seed in range(DRAWS):
        chosen = np.random.default_rng(seed).permutation(names)[:30]
        pile = [path for name in chosen for path in sorted(folder.glob(f"test/{name}/*"))[:10]]
        truth, items = list(classes_of(pile)), list(map(Item, pile))
        found = Gallery().discover(pile, names=names)
        encoders = EncoderSet.named("auto")
        embedder = Embedder(encoders, config_for(items, encoders, silent).features)
        vectors = np.array([each.embedding.vector for each in embedder.run(items)])
        k_means = KMeans(len(chosen), n_init=10, random_state=0)
        rival = k_means.fit_predict(unit(vectors - vectors.mean(axis=0)))
        ranks = [
            [
                name == Counter(truth[m] for m in each.members).most_common(1)[0][0]
                for name, _ in each.names
            ]
            for each in found.proposals
        ]
        own = pair_f1(truth, [row.cluster for row in found.rows])
        named = 100 * np.mean(ranks, axis=0).cumsum()
        results.append([own, len(ranks), pair_f1(truth, list(rival)), named[0], named[-1]])
    print_header("set", "pair F1", "proposals", "k-means", "first name right", "one of three")
    print_row(folder.name, *np.mean(results, axis=0))


def growth(folder: Path, work: Path) -> None:
    """A provisional class counts as the true class that most of its examples have."""
    random = np.random.default_rng(0)
    first = random.permutation(sorted(path.name for path in folder.glob("train/*")))[:FIRST_CLASSES]
    train, test = sorted(folder.glob("train/*/*")), sorted(folder.glob("test/*/*"))
    gallery = enrolled([path for path in train if path.parent.name in first], work, "grown")
    rest = random.permutation([path for path in train if path.parent.name not in first])
    (work / "piles").mkdir()
    truths = {f"{number}.jpg": path.parent.name for number, path in enumerate(rest)}
    files = [
        shutil.copyfile(path, work / "piles" / name)
        for path, name in zip(rest, truths, strict=True)
    ]

    def accuracy(asked: Gallery, meaning: dict[str, str]) -> tuple[float, float]:
        right = classes_of(test) == [
            meaning.get(a.nearest, a.nearest) for a in asked.classify(test)
        ]
        return 100 * right.mean(), 100 * right[np.isin(classes_of(test), first)].mean()

    before = accuracy(gallery, {})[1]
    for pile in np.array_split(files, PILES):
        gallery.discover(pile.tolist(), grow=True)
    meaning, mixed = {}, 0
    for name in gallery.info().provisional:
        members = Counter(truths[example.name] for example in gallery.examples(name))
        meaning[name], most = members.most_common(1)[0]
        mixed += most < 0.8 * members.total()
    grown, labelled = accuracy(gallery, meaning), accuracy(enrolled(train, work, "labelled"), {})
    found = len({*meaning.values()})
    print_header(
        "found",
        "duplicated",
        "mixed",
        "accuracy",
        "with labels",
        "the first, before",
        "after",
        "with labels",
    )
    print_row(
        found, len(meaning) - found, mixed, grown[0], labelled[0], before, grown[1], labelled[1]
    )


def groups(folder: Path, work: Path) -> None:
    task = Task.read(folder, 20)
    gallery = enrolled(task.examples, work, "gallery", folder / "groups.csv")
    group_of = dict(line.split(",") for line in (folder / "groups.csv").read_text().split())
    answers = list(gallery.classify(task.queries))
    truth = np.array([group_of[name] for name in classes_of(task.queries)])
    held = np.isin(truth, list(gallery.info().groups.values()))
    said = np.array([answer.group or "" for answer in answers])
    nearest = np.array([group_of[answer.nearest] for answer in answers])
    sure = np.array([(answer.group_confidence or 0) >= 0.9 for answer in answers])
    print_header("images", "number", "right", "none", "the nearest class's group is right")
    for title, rows in (
        ("known", task.known),
        ("unknown, of a group that it has", ~task.known & held),
        ("unknown, of another group", ~held),
        ("unknown, confidence of 0.9 or more", ~task.known & sure),
    ):
        shares = (100 * hits[rows].mean() for hits in (said == truth, said == "", nearest == truth))
        print_row(title, rows.sum(), *shares)


def audit(folder: Path, work: Path) -> None:
    random, paths = np.random.default_rng(0), Task.read(folder, 20).examples
    names, swapped = (
        sorted({*classes_of(paths)}),
        random.permutation(len(paths))[: round(SWAPPED * len(paths))],
    )
    for number, path in enumerate(paths):
        label = path.parent.name
        if number in swapped:
            label = random.choice([name for name in names if name != label])
        (work / "set" / label).mkdir(parents=True, exist_ok=True)
        shutil.copyfile(path, work / "set" / label / f"{number}.jpg")
    gallery = Gallery(work / "gallery")
    gallery.add(work / "set")
    findings, wrong = (
        gallery.audit(),
        {e.id for e in gallery.examples() if int(e.name[:-4]) in swapped},
    )
    flagged = {each.examples[0] for each in findings if each.kind == "mislabelled"}
    print_header("set", "swapped", "found", "false alarms", "findings of other kinds")
    print_row(
        folder.name,
        len(wrong),
        len(flagged & wrong),
        len(flagged - wrong),
        len(findings) - len(flagged),
    )


def doubled(folder: Path, work: Path) -> None:
    """Ten classes of four examples, each of which gets a second class of four more in turn."""
    names = np.random.default_rng(0).permutation(sorted(p.name for p in folder.glob("train/*")))
    images = {name: sorted(folder.glob(f"train/{name}/*")) for name in names[:10]}
    gallery, found, others = Gallery(), 0, 0
    gallery.add({name: own[:4] for name, own in images.items()})
    for name, own in images.items():
        gallery.add(own[4:8], "again")
        right = [f.kind == "same class" and {*f.labels} == {name, "again"} for f in gallery.audit()]
        found, others = found + any(right), others + right.count(False)
        gallery.undo()
    print_header("set", "found, of 10", "other findings")
    print_row(folder.name, found, others)


def scale(folder: Path, work: Path) -> None:
    """50,000 made-up vectors of 2,500 classes, of which 100 are known, or none."""
    random, labels = np.random.default_rng(0), np.repeat(np.arange(100), 5)
    centres, truth = (
        unit(random.normal(size=(2500, 384))).astype("f4"),
        random.integers(2500, size=50_000),
    )
    examples, pile = (
        unit(centres[each] + 0.04 * random.standard_normal((len(each), 384), "f4"))
        for each in (labels, truth)
    )
    verdicts = Verdicts(np.where(truth < 100, 1.0, -1.0), truth % 100)
    print_header("gallery", "seconds", "peak MB", "pair F1")
    for known, work_out in (
        (100, lambda: cluster(examples, labels, np.ones(100, bool), pile, verdicts)),
        (0, lambda: cluster_alone(pile)),
    ):
        start, found = time.perf_counter(), work_out()
        seconds = time.perf_counter() - start
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1000
        new = ([c if c >= known else None for c in each] for each in (truth, found))
        print_row(known, seconds, peak, pair_f1(*new))


if __name__ == "__main__":
    run_part(__doc__, discovery, cold, growth, groups, audit, doubled, scale)
