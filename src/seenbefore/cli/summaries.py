"""What the commands say of a gallery and of a change to it."""

import shlex
import textwrap
from pathlib import Path
from typing import TYPE_CHECKING

from seenbefore.cli.rows import shown
from seenbefore.results import Addition, Info, Trained
from seenbefore.wording import count, listing, percent

if TYPE_CHECKING:
    from seenbefore.gallery import Discovery

WIDTH = 96
WIDE_RANGE = 0.12
ENOUGH_SCENES = 20


def size(info: Info) -> str:
    parts = [count(len(info.classes), "class"), count(sum(info.classes.values()), "example")]
    if described := sum(not examples for examples in info.classes.values()):
        parts[0] += f" ({described:,} only described)"
    if info.strangers:
        parts.append(f"{count(info.strangers, 'image')} of no class")
    return ", ".join(parts)


def forecast(info: Info) -> list[str]:
    if (expected := info.expected) is None:
        return []
    roughly = "very roughly " if expected.accuracy is None and not expected.field_images else ""
    at_best = "at best " if expected.at_best else ""
    known = _rate(expected.known_accepted, expected.known_range, roughly)
    unknown = _rate(expected.unknown_rejected, expected.unknown_range, at_best)
    like = "the examples" if any(info.classes.values()) else "the descriptions"
    like = "your field images" if expected.field_images else like
    lines = [
        f"On images like {like}, expect {known} of known ones accepted, and {unknown} of unknown "
        "ones rejected."
    ]
    if poorer := expected.poorer_camera:
        lines.append(
            f"From a poorer camera, expect roughly {percent(poorer.known_accepted)} and "
            f"{percent(poorer.unknown_rejected)}"
            + "; tune --field measures yours" * (len(info.classes) > 1)
            + "."
        )
    if expected.accuracy is not None and len(info.classes) > 1:
        lines.insert(
            0, f"The nearest class is right for {percent(expected.accuracy)} of held-out examples."
        )
    return [part for line in lines for part in textwrap.wrap(line, WIDTH, break_on_hyphens=False)]


def _rate(rate: float, limits: tuple[float, float] | None, doubt: str) -> str:
    """A range, where one figure would promise too much."""
    if limits and limits[1] - limits[0] > WIDE_RANGE:
        return f"{percent(limits[0])} to {percent(limits[1])}"
    return doubt + percent(rate)


def choice(info: Info) -> list[str]:
    return textwrap.wrap(info.choice.description, WIDTH) if info.choice else []


def tuning(before: Info, after: Info) -> list[str]:
    """Thresholds of different choices are on different scales."""
    lines = [f"The threshold was {before.threshold:.2f} and is {after.threshold:.2f}."]
    if after.choice != before.choice or after.threshold == before.threshold:
        lines = choice(after)
    if after.goal != before.goal:
        lines.append(f"The goal is now to {after.goal}.")
    if before.expected and (expected := after.expected):
        if expected.field_images:
            images, share = count(expected.field_images, "field image"), expected.unknown_share
            lines.append(f"About {share:.0%} of {images} seem to be unknown.")
        elif before.expected.field_images:
            lines.append("What the field images showed no longer counts; --field measures anew.")
    return [*lines, *forecast(after), *(each for each in after.advice if each not in before.advice)]


def finder(info: Info) -> str:
    few = f" About {ENOUGH_SCENES} do much better." * (info.scenes < ENOUGH_SCENES / 2)
    return (
        f"It keeps {count(info.scenes, 'scene')}, from which --find learns where subjects are.{few}"
    )


def addition(report: Addition, info: Info) -> list[str]:
    lines = [f"{image}: {cause}" for image, cause in (*report.failed, *report.conflicts)]
    if names := list(report.added):
        into = (
            listing(names) if len(names) == 1 else f"{count(len(names), 'class')}: {listing(names)}"
        )
        lines.append(f"Added {count(sum(report.added.values()), 'example')} to {into}.")
    for number, noun, sentence in (
        (report.strangers, "image", "Added {} of no class."),
        (len(report.described), "class", "Described {}."),
        (report.described_unknown, "description", "Added {} of no class."),
        (report.grouped, "class", "Set the group of {}."),
        (report.duplicates, "image", "Left out {} that the gallery has already."),
        (report.skipped, "file", "Skipped {} of other kinds."),
        (len(report.failed), "image", "Could not add {}."),
    ):
        if number:
            lines.append(sentence.format(count(number, noun)))
    lines += [*report.notes, f"The gallery has {size(info)}."]
    lines += [*[finder(info)] * bool(report.scenes), *forecast(info)]
    return [*lines, *info.advice]


def training(trained: Trained, source: Path) -> list[str]:
    options, verdict = trained.options, trained.verdict
    lines = [f"{image}: {cause}" for image, cause in trained.failed]
    lines.append(
        f"Trained on {count(trained.images, 'image')} of {count(len(trained.classes), 'class')}, "
        f"for {count(trained.epochs, 'epoch')} ({trained.device}). "
        f"Wrote {trained.path} and its spec."
    )
    if options["search"]:
        found = ("margin", "scale", "embedding_size", "learning_rate")
        best = (
            f"--{n.replace('_', '-')} {options[n]:.3g}" for n in found if options[n] is not None
        )
        lines.append(f"The best trial had {' '.join(best)}.")
    held_out = (
        f"On {count(trained.held_out_images, 'held-out image')}, with "
        f"{count(len(trained.held_out_classes), 'class')} that it never saw,"
    )
    if verdict:
        lines.append(
            f"{held_out} its open-set score (OSCR) is {verdict.after:.1%}, against "
            f"{verdict.before:.1%} for the encoder that the gallery had."
        )
    elif trained.oscr is not None:
        lines.append(f"{held_out} its open-set score (OSCR) is about {trained.oscr:.0%}.")
    gallery, encoder = shlex.quote(str(source)), shlex.quote(trained.path)
    if trained.switched:
        back = f"seenbefore tune {gallery} --encoder auto"
        return [*lines, f"The gallery now uses it. To go back to the frozen encoders: {back}"]
    if source.is_dir():
        return [*lines, f"To use it: seenbefore add my.gallery {gallery} --encoder {encoder}"]
    reason = "That is not clearly better" if verdict else "Nothing was held out to compare on"
    return [
        *lines,
        f"{reason}, so the gallery is unchanged.",
        f"To use it all the same: seenbefore tune {gallery} --encoder {encoder}",
    ]


def discovery(found: "Discovery", grown: bool) -> list[str]:
    rows = [row for row in found.rows if not row.error]
    noun = "box" if any(row.box for row in rows) else "image"
    proposed = sum(bool(row.cluster) for row in rows)
    known = sum(bool(row.label) and not row.cluster for row in rows)
    lines = [
        f"{count(len(rows), noun)}: {proposed:,} in {count(len(found.proposals), 'proposal')}, "
        f"{known:,} of known classes, {len(rows) - proposed - known:,} unassigned."
    ]
    if found.founded:
        new = count(len(found.founded), "provisional class")
        lines.append(f"Added {new}: {listing(list(found.founded))}. Confirm each with rename.")
    if found.joined:
        examples = count(sum(found.joined.values()), "example")
        lines.append(
            f"Added {examples} to {count(len(found.joined), 'earlier provisional class')}."
        )
    if grown and not (found.founded or found.joined):
        lines.append("The gallery is unchanged.")
    return lines


def overview(info: Info) -> list[str]:
    lines = [f"{size(info)} (revision {info.revision})", ""]
    for name, examples in info.classes.items():
        group = f"  (group {info.groups[name]})" if name in info.groups else ""
        text = info.descriptions.get(name)
        said = f"  ({'described' if examples else 'only described'}: {text})" if text else ""
        said += "  (its name counts)" * (name in info.counted_names)
        lines.append(f"{examples:7,}  {shown(name, name in info.provisional)}{group}{said}")
    lines += [f"{'':7}  (no class: {text})" for text in info.unknown_descriptions]
    if info.expected:
        lines += ["", *choice(info), "", f"The threshold is {info.threshold:.2f}, to {info.goal}."]
        lines += forecast(info)
        lines += textwrap.wrap(info.expected.assumes, WIDTH)
    notes = [*[finder(info)] * bool(info.scenes), *info.advice]
    notes += [f"undo would take back: {info.undo}"] if info.undo else []
    return [*lines, "", *notes] if notes else lines
