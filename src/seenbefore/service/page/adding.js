// The ways to add: files to a class, a pile to the inbox, and classes by name.

import { form, query } from "./api.js";
import { change, notify, send } from "./changes.js";
import { choice } from "./dialogs.js";
import { dropZone, inParts, pathOf, problemList } from "./files.js";
import { gallery } from "./gallery.js";
import { meantClass, nameField } from "./names.js";
import { button, count, fill, h, inlineForm, listing } from "./parts.js";

const named = (label) => label ?? "no class";

// What the server's reports come to, as arguments for `notify`.
function outcome(reports, label, failed = reports.flatMap((report) => report.failed), ...extras) {
  const all = (part) => reports.flatMap(part);
  const total = (part) => all(part).reduce((sum, number) => sum + number, 0);
  const added = total((report) => [report.strangers, ...Object.values(report.added)]);
  const classes = [...new Set(all((report) => Object.keys(report.added)))];
  const [repeated, moved, notes] = [total((report) => report.duplicates), all((report) => report.moved), new Set(all((report) => report.notes))];
  const problems = [...failed, ...all((report) => report.conflicts)];
  const sources = [...new Set(moved.map((example) => named(example.label)))];
  const text = [
    added && `Added ${count(added, "image")} ${classes.length ? `to ${listing(classes)}` : "of no class"}.`,
    moved.length && `Moved ${count(moved.length, "example")} from ${listing(sources)} to ${named(label)}.`,
    repeated && `${count(repeated, "image")} already there.`,
    ...notes,
    problems.length && `Could not add ${count(problems.length, "image")}:`,
  ];
  const kind = problems.length ? "error" : notes.size ? "warning" : "good";
  return [text.filter(Boolean).join(" "), kind, problemList(problems), ...extras];
}

// `labelOf` stands in for a target's `label` where the files are of several classes.
export function addFiles(files, { label, existing, labelOf, move, box }, then) {
  return change(async (step) => {
    const path = `examples${query({ existing, move, box })}`;
    const { answers, failed } = await inParts(files, step, (part) => send("POST", path, form({ files: part, label: label ?? part.map(labelOf) })));
    const taken = label && answers.some(({ conflicts }) => conflicts.length);
    const mend = taken && button(`Move those to ${label}`, () => addFiles(files, { label, existing, move: true }));
    const said = outcome(answers, label, failed, mend);
    if (answers.length) then?.();
    return said;
  });
}

// As the work of a `change`.
export const assigning = (items, { label, existing }) => async () =>
  outcome([await send("POST", `inbox/assign${query({ existing })}`, { items, label, move: true })], label);

export function addPile(files, then) {
  return change(async (step) => {
    const { waiting } = gallery;
    const { answers, failed } = await inParts(files, step, (part) => send("POST", "inbox", form({ files: part })));
    const pushedOut = answers.reduce((sum, answer) => sum + answer.pushed_out, 0);
    const items = answers.flatMap((answer) => answer.items);
    const added = new Set(items.filter((id) => !waiting.has(id))).size;
    const text = [
      `Took in ${count(added, "image")}.`,
      items.length > added && `${count(items.length - added, "image")} already there.`,
      pushedOut && `The inbox is full, so the oldest ${count(pushedOut, "image")} made room.`,
      failed.length && `Could not read ${count(failed.length, "file")}:`,
    ];
    return [text.filter(Boolean).join(" "), failed.length ? "error" : pushedOut ? "warning" : "good", problemList(failed)];
  }, then);
}

// The first level at which the files' folders differ, or -1.
const classLevel = (files) => {
  const deepest = files.reduce((most, { folders }) => Math.max(most, folders?.length ?? 0), 0);
  return Array.from({ length: deepest }).findIndex((_, level) => new Set(files.map(({ folders }) => folders?.[level]).filter(Boolean)).size > 1);
};

export function newClassForm(then) {
  const chosen = new Map();
  const [field, status, options] = [nameField("Name of the class"), h("span"), h("div.row")];
  const files = () => [...chosen.values()];
  const draw = () => {
    const level = classLevel(files());
    const labelOf = ({ folders }) => folders?.[level];
    const sorted = files().filter(labelOf);
    const classes = [...new Set(sorted.map(labelOf))];
    fill(status, chosen.size ? `${count(chosen.size, "image")} chosen: ${listing(files().map(({ name }) => name))}. Drop more to join them.` : "Drop its images or their folder here, or choose some");
    fill(options,
      classes.length > 0 && button(`Make a class of each folder (${count(sorted.length, "image")}): ${listing(classes)}`, () => addFiles(sorted, { labelOf }, then)),
      chosen.size > 0 && button("Clear", () => {
        chosen.clear();
        draw();
      }));
  };
  const takeFiles = (more) => {
    for (const file of more) chosen.set([pathOf(file), file.size, file.lastModified].join(), file);
    if (classLevel(files()) < 0) field.value ||= more[0].folders?.at(-1) ?? "";
    draw();
    field.focus();
  };
  const submit = async (typed) => {
    if (!chosen.size) return notify("Choose the class's images first.", "error");
    const joins = h("p", `There is a class “${typed}” already.`);
    if (gallery.names.has(typed) && !(await choice("Add to it?", joins, [`Add to ${typed}`, true, ".main"]))) return;
    const target = await meantClass(typed);
    if (target) await addFiles(files(), target, then);
  };
  draw();
  return h("div.stack", { takeFiles }, dropZone(status, takeFiles), options, inlineForm(field, "Add class", submit, ".main"));
}

export function namesForm(then) {
  const field = h("textarea", { rows: 4, ariaLabel: "Names, one on each line", placeholder: "Names, one on each line" });
  const submit = async () => {
    const names = field.value.split("\n").map((line) => line.trim()).filter(Boolean);
    if (!names.length) return notify("Type some names first.", "error");
    await change(async () => {
      const { described, notes } = await send("POST", "classes/names", { names });
      return [[`Added ${count(described.length, "class")} by name.`, ...notes].join(" "), notes.length ? "warning" : "good"];
    }, then);
  };
  const help = "Everyday names work best, such as “red fox”; examples can follow. The first use downloads about 1.5 GB.";
  return h("div.stack", h("p.faint", help), field, h("div.row", button("Add these names", submit, ".main")));
}
