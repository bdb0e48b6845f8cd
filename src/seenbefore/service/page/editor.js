// The dialogs for one class, and for the images of no class.

import { addFiles } from "./adding.js";
import { call, query } from "./api.js";
import { asking, change, notify, said, send } from "./changes.js";
import { choice, dialog } from "./dialogs.js";
import { dropZone } from "./files.js";
import { gallery, onChange, sync } from "./gallery.js";
import { existingClass, meantClass, nameField } from "./names.js";
import { button, count, fill, h, inlineForm, lazyList, loadInto } from "./parts.js";
import { nameOf, pick } from "./pictures.js";
import { erase } from "./removal.js";

export const NO_CLASS = "Images of no class teach the gallery what to reject: any image like them will be called unknown.";

export const merge = (name, into) => change(said("POST", `classes/merge${query({ existing: [name, into] })}`, { labels: [name], into }));

export async function editClass(name) {
  if (!(await asking(sync().then(() => true), () => editClass(name)))) return;
  const row = () => gallery.classes.find((each) => each.name === name);
  if (!row()) return notify(`“${name}” has been renamed or removed.`, "error");
  const own = query({ existing: name });
  const takeFiles = (files) => addFiles(files, existingClass(name));
  const rename = async (typed) => {
    const target = typed === name ? { label: name } : await meantClass(typed, name);
    if (!target) return;
    if (!target.existing) return change(said("POST", `classes/rename${own}`, { old: name, new: target.label }));
    const text = h("p", `There is a class “${target.label}” already.`);
    if (await choice("Join the two?", text, [`Merge into ${target.label}`, true, ".main"])) await merge(name, target.label);
  };
  const mergeInto = async (typed) => {
    const target = await meantClass(typed, name);
    if (target?.existing) await merge(name, target.label);
    else if (target) notify(`There is no class “${typed}”. To give this one a new name, use Rename.`, "error");
  };
  const describe = (description) => change(async () => {
    await send("POST", `classes/describe${own}`, { label: name, description });
    return `Described ${name}.`;
  }, () => fields.description.form.reset());
  const fields = {
    group: h("input", { ariaLabel: "Group", placeholder: "Group" }),
    description: h("input", { ariaLabel: "Description", placeholder: "What it looks like (may download 1.5 GB once)", required: true }),
  };
  // A field follows its default until it is typed in, and again after a reset.
  const showFields = () => Object.entries(fields).forEach(([key, field]) => (field.defaultValue = row()[key] ?? ""));
  const examples = exampleList({ label: name });
  const box = dialog(name,
    examples,
    dropZone("Drop more examples here, or choose some", takeFiles),
    inlineForm(h("input", { ariaLabel: "Name", value: name, required: true }), row().provisional ? "Confirm name" : "Rename", rename),
    inlineForm(fields.group, "Set group", (group) => change(said("POST", `classes/group${own}`, { label: name, group }), () => fields.group.form.reset())),
    inlineForm(fields.description, "Describe", describe),
    inlineForm(nameField("Merge into…"), "Merge", mergeInto),
    button("Remove class", () => erase({ label: name }), ".danger"));
  showFields();
  onChange(Object.assign(box, { takeFiles }), () => {
    if (!row()) return box.close();
    showFields();
    examples.load();
  });
}

export function editNegatives() {
  const examples = exampleList({ unknown: true });
  const box = dialog("Of no class", h("p", NO_CLASS, " If one shows a class that you want named, move it there."), examples,
    button("Erase all", () => erase({ unknown: true }), ".danger"));
  onChange(box, examples.load);
}

function exampleList(selection) {
  let [listed, ticked] = [[], new Set()];
  const tick = (ids) => {
    ticked = new Set(ids);
    for (const box of tiles.querySelectorAll("input")) box.checked = ticked.has(Number(box.value));
    fill(tally, `${ticked.size} of ${count(listed.length, "example")} ticked`);
    actions.hidden = !ticked.size;
  };
  const onchange = ({ target }) => tick(listed.map(({ id }) => id).filter((id) => (id === Number(target.value) ? target.checked : ticked.has(id))));
  const tiles = lazyList("div.tiles", (example) =>
    pick(`examples/${example.id}`, nameOf(example), { value: example.id, checked: ticked.has(example.id), onchange }, [example.source, nameOf(example)].filter(Boolean).join("/")));
  const move = async (typed) => {
    const [examples, target] = [[...ticked], await meantClass(typed)];
    if (target) await change(said("POST", `examples/move${query({ existing: target.existing })}`, { examples, to: target.label }));
  };
  const tally = h("span.faint");
  const actions = h("div.row", inlineForm(nameField("Move to another class, or a new one"), "Move", move), button("Erase ticked", () => erase({ examples: [...ticked] }), ".danger"));
  const toggle = button("Tick all or none", () => tick(ticked.size < listed.length ? listed.map(({ id }) => id) : []));
  const content = [h("div.row.spread", tally, toggle), h("div.scrolling", tiles), actions];
  const element = h("div.stack", h("p.faint", "Loading…"));
  element.load = () => loadInto(element, async () => {
    listed = await call("GET", `examples${query(selection)}`);
    tiles.show(listed);
    tick(listed.map(({ id }) => id).filter((id) => ticked.has(id)));
    return listed.length ? content : h("p.faint", "There are no examples.");
  });
  element.load();
  return element;
}
