"""Add examples to a gallery."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from copy import deepcopy
from dataclasses import dataclass, replace
from pathlib import Path
from sqlite3 import Connection

from seenbefore.errors import GALLERY, ImageError, SeenBeforeError
from seenbefore.files import PathLike, user_path
from seenbefore.gallery.labelling import Labelled, all_as, by_folder, groups_in
from seenbefore.gallery.names import as_text, class_id, clean
from seenbefore.gallery.recovery import changed
from seenbefore.gallery.results import Addition, Problem
from seenbefore.gallery.toolkit import Toolkit
from seenbefore.gallery.upkeep import refresh
from seenbefore.images import likeness
from seenbefore.images.boxes import Boxes
from seenbefore.images.decode import decode, encode
from seenbefore.images.find import Finder, Found, Images, is_hidden
from seenbefore.parallel import THREADS, ordered_map
from seenbefore.progress import Progress, counted
from seenbefore.store import catalogue, state
from seenbefore.store.catalogue import NewImage
from seenbefore.store.connection import refuse_folder, stored_format
from seenbefore.store.history import Checkpoint
from seenbefore.wording import count, listing


def add(
    path: Path,
    images: Images,
    label: str | None,
    group: str | None,
    groups_file: PathLike | None,
    unknown: bool,
    encoder: PathLike | None,
    boxes_file: PathLike | None,
    progress: Progress,
) -> Addition:
    refuse_folder(path)
    if path.exists() and path.stat().st_size:
        stored_format(path)  # from here on, no input can be the gallery
    if unknown and (label is not None or group is not None):
        raise SeenBeforeError("images that belong to no class take no label or group")
    label = None if label is None else clean(label)
    finder, report = Finder(), Addition()
    boxes, given = Boxes(user_path(boxes_file)) if boxes_file else None, finder.find(images)
    if boxes:
        given = _in_boxes(given, boxes, by_label=not (label or unknown))
    found = list(ordered_map(_reduced, given, THREADS))
    groups = groups_in([] if groups_file else finder.roots)
    if groups_file:
        groups.read(user_path(groups_file))
    if label or unknown:
        arrivals = all_as(found, label)
    elif len(finder.roots) > 1:
        raise SeenBeforeError(
            "several folders could each be a class or hold classes. If they are classes, name the "
            "folder above them; otherwise add them one at a time"
        )
    else:
        arrivals, report.failed = by_folder(found, groups, ", or give --label NAME")
        report.notes += [] if boxes else _unused_folders(found, finder.roots)
    report.skipped = finder.skipped - sum(table.parent in finder.roots for table in groups.tables)
    report.boxless = boxes.boxless if boxes else 0
    if boxes and (unmatched := boxes.unmatched):
        others = count(unmatched, "other image")
        report.notes.append(f"{boxes.path} has boxes for {others}, not found among these.")
    if group is not None:
        named = [label] if label else [arrival.label for arrival in arrivals if arrival.label]
        groups.of_class |= dict.fromkeys(named, clean(group, "group") if group else None)
    if not arrivals and (found or finder.roots or not (groups.of_class or groups_file)):
        raise _nothing_to_add(report, finder.roots)
    toolkit = None if encoder is None else Toolkit.named(encoder)

    def enrol(database: Connection, report: Addition) -> Addition:
        checkpoint = Checkpoint(database)
        if label and not arrivals:
            class_id(catalogue.classes(database), label)  # raises for a mistyped one
        if toolkit:
            _adopt(database, path, toolkit)
        store(database, arrivals, report, progress)
        if arrivals and not (
            report.added or report.strangers or report.duplicates or report.conflicts
        ):
            raise _nothing_to_add(report, finder.roots)
        catalogue.confirm(database, report.added)
        report.grouped, unmatched = groups.apply(database)
        if unmatched:
            report.notes.append(
                f"No group was set for {listing(unmatched)}: there is no such class."
            )
        report.notes += _naming_notes(database, report)
        if report.added or report.strangers:
            report.tuned = refresh(database, progress, may_tune=True)
        total = sum(report.added.values()) + report.strangers
        into = listing(list(report.added)) or "no class"
        checkpoint.record(f"add {count(total, 'image')} to {into}" if total else "set groups")
        return report

    return changed(
        path, progress, lambda database: enrol(database, deepcopy(report)), create=bool(arrivals)
    )


def _nothing_to_add(report: Addition, folders: list[Path]) -> SeenBeforeError:
    if not report.failed:
        where = f" in {', '.join(map(str, folders))}" if folders else ""
        return SeenBeforeError(f"found no images{where} ({count(report.skipped, 'other file')})")
    first, others = report.failed[0], len(report.failed) - 1
    more = f" ({count(others, 'other image')} failed too)" if others else ""
    return SeenBeforeError(f"nothing was added. {first.image}: {first.cause}{more}")


def _adopt(database: Connection, path: Path, toolkit: Toolkit) -> None:
    if toolkit != (current := Toolkit.of(database)):
        if state.tuning(database):
            raise SeenBeforeError(
                f"{GALLERY} uses another encoder ({current.name}); change it with tune --encoder",
                path,
            )
        state.put_preferences(database, replace(state.preferences(database), encoder=toolkit.name))
        state.put_custom_encoder(database, toolkit.custom)


@dataclass(frozen=True)
class _Reduced(Found):
    new: NewImage | ImageError | None = None


def _reduced(found: Found) -> Found:
    """Images in memory are reduced as they come, so that many large ones fit."""
    if isinstance(found.content, Path):
        return found
    return _Reduced(b"", name=found.name, new=prepare(found))


def _in_boxes(images: Iterable[Found], boxes: Boxes, by_label: bool) -> Iterator[Found]:
    """A box's label takes the place of the class's folder."""
    for image, label in boxes.cut(images, subjects_only=True):
        if by_label and boxes.has_classes:
            image = replace(image, folders=(label, *image.folders) if label else ())
        yield image


def prepare(found: Found) -> NewImage | ImageError:
    if isinstance(found, _Reduced) and found.new:
        return found.new
    try:
        image = decode(found, exact=True)
    except ImageError as error:
        return error
    file = encode(image)
    digests = likeness.digest(image), likeness.digest(decode(Found(file)))
    return NewImage(*digests, likeness.sketch(image), file)


def _unused_folders(found: list[Found], roots: list[Path]) -> list[str]:
    used = {each.folders[0] for each in found if each.folders}
    folders = (path.name for root in roots for path in root.iterdir() if path.is_dir())
    unused = sorted(name for name in folders if name not in used and not is_hidden(name))
    return [f"Found no images in {listing(unused)}."] if unused else []


def store(
    database: Connection, arrivals: list[Labelled], report: Addition, progress: Progress
) -> None:
    prepared = ordered_map(prepare, (arrival.found for arrival in arrivals), THREADS)
    for arrival, new in zip(
        arrivals, counted(prepared, progress, "Reading", len(arrivals)), strict=True
    ):
        label = arrival.label
        if isinstance(new, ImageError):
            report.failed.append(Problem(arrival.place, str(new)))
        elif owner := catalogue.owner(database, new.digest):
            if owner[1] == label:
                report.duplicates += 1
            else:
                held, wanted = (repr(name) if name else "no class" for name in (owner[1], label))
                cause = f"not added to {wanted}: the same image is example {owner[0]}, of {held}"
                cause += "; move puts it elsewhere" * bool(label)
                report.conflicts.append(Problem(arrival.place, cause))
        else:
            number = catalogue.ensure_class(database, label) if label else None
            name = as_text(Path(arrival.found.path or "").name)
            catalogue.insert_example(database, number, name, arrival.source, new)
            if label:
                report.added[label] = report.added.get(label, 0) + 1
            else:
                report.strangers += 1


def _naming_notes(database: Connection, report: Addition) -> list[str]:
    spellings = defaultdict(list)
    for row in catalogue.classes(database).values():
        spellings[row.name.casefold()].append(row.name)
    notes = [
        f"{listing(names)} are separate classes; if they are one, merge them."
        for names in spellings.values()
        if len(names) > 1 and report.added.keys() & names
    ]
    if report.added.keys() & spellings["unknown"]:
        notes.append("'unknown' is now a class. For images of no class, undo and use --unknown.")
    return notes
