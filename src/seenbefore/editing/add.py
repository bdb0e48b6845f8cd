"""Add examples to a gallery."""

from collections import defaultdict
from copy import deepcopy
from dataclasses import replace
from pathlib import Path
from sqlite3 import Connection

from seenbefore.editing.describe import set_descriptions
from seenbefore.editing.edits import relabel
from seenbefore.editing.groups import set_groups
from seenbefore.editing.teach import SceneSample, keep_with_examples
from seenbefore.editing.tune import use_encoders
from seenbefore.encoders.encoder_set import EncoderSet
from seenbefore.errors import GALLERY, ImageError, NothingAdded, SeenBeforeError
from seenbefore.files import PathLike, user_path
from seenbefore.index.selection import class_id
from seenbefore.index.transaction import Edit, apply
from seenbefore.inputs.descriptions import Given, GivenDescriptions
from seenbefore.inputs.detected import Detector
from seenbefore.inputs.items import Images, Item
from seenbefore.inputs.labels import Labeller, groups_in
from seenbefore.inputs.stream import ItemStream, Subjects
from seenbefore.names import as_text, clean, folded, is_hidden
from seenbefore.parallel import ordered_map
from seenbefore.progress import Progress, counted
from seenbefore.results import Addition, Problem
from seenbefore.store import catalogue, scenes, state
from seenbefore.store.connection import is_made, refuse_folder, stored_format
from seenbefore.wording import count, listing


def add(
    path: Path,
    images: Images,
    label: str | None,
    labeller: Labeller,
    group: str | None,
    groups_file: PathLike | None,
    unknown: bool,
    encoder: PathLike | None,
    subjects: Subjects | None,
    describe: str | None,
    descriptions: Given | None,
    move: bool,
    progress: Progress,
) -> Addition:
    refuse_folder(path)
    if is_made(path):
        stored_format(path)  # from here on, no input can be the gallery
    if unknown and (label is not None or group is not None):
        raise SeenBeforeError("images that belong to no class take no label or group")
    given = labeller.given
    if (label is not None or unknown) and (given or labeller.level):
        raise SeenBeforeError("give one label for all the images, or say where their labels are")
    if move and label is None and not unknown:
        raise SeenBeforeError("move needs one label for all the images, or unknown")
    label = None if label is None else clean(label)
    described = GivenDescriptions.of(describe, descriptions, label, unknown)
    sample, report = SceneSample(with_empty=False), Addition()
    teaches = not (unknown or (isinstance(subjects, Detector) and subjects.learnt))
    on_scene = sample.note if teaches else None
    images = given.following(images) if given else images
    stream = ItemStream(images, subjects, subjects_only=True, on_scene=on_scene)
    found = list(ordered_map(_reduced_if_in_memory, stream))
    groups = groups_in([] if groups_file else stream.roots)
    if groups_file:
        groups.read(user_path(groups_file))
    if label or unknown:
        items = [replace(item, label=label) for item in found]
    elif len(stream.roots) > 1 and not (given or labeller.level):
        raise SeenBeforeError(
            "several folders could each be a class or hold classes. If they are classes, name the "
            "folder above them; otherwise add them one at a time"
        )
    else:
        named = labeller(found, stream.roots, groups, ", or give --label NAME or --labels TABLE")
        items, report.failed, report.notes = named.items, named.failed, named.notes
        report.unlabelled, report.missing = named.unlabelled, named.missing
        report.notes += [] if subjects or given else _unused_folders(found, stream.roots)
    tables = [*groups.tables, *([given.table] if given and given.table else [])]
    report.skipped = stream.skipped - sum(table.parent in stream.roots for table in tables)
    report.boxless = stream.boxless
    report.notes += stream.notes
    groups.of_class |= described.groups
    if group is not None:
        names = [label] if label else [item.label for item in items if item.label]
        names += described.of_class
        groups.of_class |= dict.fromkeys(names, clean(group, "group") if group else None)
    only_words = bool(described) or (not stream.roots and bool(groups.of_class or groups_file))
    if not items and (found or not only_words or (stream.roots and descriptions is None)):
        raise _nothing_to_add(report, stream.roots)
    encoders = None if encoder is None else EncoderSet.named(encoder)

    def enrol(
        database: Connection,
    ) -> Edit[Addition]:
        done = deepcopy(report)  # an edit may have to be made again
        if label and not items and describe is None:
            class_id(catalogue.classes(database), label)  # raises for a mistyped one
        if encoders and encoders != (current := state.encoders(database)):
            if state.tuning(database):
                raise SeenBeforeError(
                    f"{GALLERY} uses another encoder ({current.name}); "
                    "change it with tune --encoder",
                    path,
                )
            use_encoders(database, encoders)
        store(database, items, done, progress, move)
        if done.moved:
            relabel(database, done.moved, label)
        total = sum(done.added.values()) + done.strangers
        if items and not (total or done.duplicates or done.conflicts or done.moved):
            raise _nothing_to_add(done, stream.roots)
        done.scenes = keep_with_examples(database, sample, progress)
        done.described, done.described_unknown = set_descriptions(database, described)
        catalogue.confirm(database, [*done.added, *done.described])
        done.grouped, unmatched = set_groups(database, groups.of_class)
        if unmatched:
            done.notes.append(f"No group was set for {listing(unmatched)}: there is no such class.")
        done.notes += _naming_notes(database, done)
        if done.moved:
            what = count(total + len(done.moved), "image")
            return Edit(done, f"move {what} to {_class(label)}", may_tune=bool(total))
        if not total and (done.described or done.described_unknown):
            return Edit(done, f"describe {listing(done.described) or 'no class'}", reworded=True)
        if not total and done.scenes:
            return Edit(done, f"keep {count(done.scenes, 'scene')}", False, bool(done.grouped))
        if not total:
            return Edit(done, "set groups", needs_refit=False, reworded=bool(done.grouped))
        into = listing(list(done.added)) or "no class"
        return Edit(done, f"add {count(total, 'image')} to {into}", may_tune=True)

    edit = apply(path, progress, enrol, create=bool(items or described))
    return replace(edit.result, tuned=edit.tuned)


def store(
    database: Connection,
    items: list[Item],
    report: Addition,
    progress: Progress,
    move: bool = False,
) -> None:
    """Each item under its label, or as a negative if it has none. One that another class has is
    only reported: as a conflict, or for the caller to `move`."""
    copies = counted(ordered_map(Item.reduced, items), progress, "Reading", len(items))
    moved = set[int]()
    for item, copy in zip(items, copies, strict=True):
        label = item.label
        if isinstance(copy, ImageError):
            report.failed.append(Problem(item.place, str(copy)))
        elif held := catalogue.same_image(database, copy):
            if held.label == label or held.id in moved:
                report.duplicates += 1
                if item.box:  # an earlier release stored no origin
                    scenes.put_origin(database, held.id, copy.origin)
            elif move:
                report.moved.append(held)
                moved.add(held.id)
            else:
                cause = f"not added to {_class(label)}: the same image is example {held.id}, of "
                cause += _class(held.label) + "; move puts it elsewhere" * bool(label)
                report.conflicts.append(Problem(item.place, cause))
        else:
            number = catalogue.ensure_class(database, label) if label else None
            name = as_text(Path(item.path or "").name)
            example = catalogue.insert_example(database, number, name, item.source, copy)
            scenes.put_origin(database, example, copy.origin)
            if label:
                report.added[label] = report.added.get(label, 0) + 1
            else:
                report.strangers += 1


def _class(label: str | None) -> str:
    return repr(label) if label else "no class"


def _reduced_if_in_memory(item: Item) -> Item:
    """As they come, so that many large ones fit."""
    return item if isinstance(item.content, Path) else replace(item, content=item.reduced())


def _nothing_to_add(report: Addition, folders: list[Path]) -> SeenBeforeError:
    if report.boxless and not report.failed:
        return SeenBeforeError(f"none of the {count(report.boxless, 'image')} has a box to add")
    if report.unlabelled and not report.failed:
        return SeenBeforeError(f"none of the {count(len(report.unlabelled), 'image')} has a label")
    if not report.failed:
        where = f" in {', '.join(map(str, folders))}" if folders else ""
        return SeenBeforeError(f"found no images{where} ({count(report.skipped, 'other file')})")
    first, others = report.failed[0], len(report.failed) - 1
    more = f" ({count(others, 'other image')} failed too)" if others else ""
    error = NothingAdded(f"nothing was added. {first.image}: {first.cause}{more}")
    error.failed = report.failed
    return error


def _unused_folders(found: list[Item], roots: list[Path]) -> list[str]:
    used = {each.folders[0] for each in found if each.folders}
    folders = (path.name for root in roots for path in root.iterdir() if path.is_dir())
    unused = sorted(name for name in folders if name not in used and not is_hidden(name))
    return [f"Found no images in {listing(unused)}."] if unused else []


def _naming_notes(database: Connection, report: Addition) -> list[str]:
    spellings = defaultdict(list)
    for row in catalogue.classes(database).values():
        spellings[folded(row.name)].append(row.name)
    touched = {*report.added, *report.described}
    notes = [
        f"{listing(names)} are separate classes; if they are one, merge them."
        for names in spellings.values()
        if len(names) > 1 and touched.intersection(names)
    ]
    if touched.intersection(spellings["unknown"]):
        notes.append("'unknown' is now a class. For images of no class, undo and use --unknown.")
    return notes
