import { call, query } from "./api.js";
import { acceptDrops, addFiles, button, change, confirmed, count, dialog, dropZone, fillLazily, h, inlineForm, nameField, notify, refresh, said, thumbnail } from "./parts.js";

const filter = { text: "", group: "" };

export function newClassForm() {
  const field = nameField("Name of the class");
  let chosen = [];
  const status = h("span", "Drop its images here, or choose some");
  const zone = dropZone(status, (files) => {
    chosen = files;
    status.textContent = `${count(files.length, "image")} chosen`;
    field.focus();
  });
  const submit = async (label) => {
    if (!chosen.length) return notify("Choose the class's images first.", "error");
    if (!(await addFiles(label, chosen))) return;
    zone.closest("dialog")?.close();
    refresh();
  };
  return h("div.stack", zone, inlineForm(field, "Add class", submit, ".main"));
}

export function classesView(classes) {
  const list = h("div");
  const draw = () => {
    const text = filter.text.toLowerCase();
    const shown = classes.filter(({ name, group }) => `${name} ${group ?? ""}`.toLowerCase().includes(text) && (!filter.group || group === filter.group));
    list.replaceChildren(h("p.faint", `${count(shown.length, "class")}. Drop images on one to add them.`), fillLazily(h("div.tiles.large"), shown, tile));
  };
  const watch = (key) => ({ target }) => {
    filter[key] = target.value;
    draw();
  };
  const groups = [...new Set(classes.map(({ group }) => group).filter(Boolean))].sort();
  if (!groups.includes(filter.group)) filter.group = "";
  const options = groups.map((group) => h("option", { value: group, selected: group === filter.group }, group));
  const create = () => {
    const box = dialog(h("div.row.spread", h("h2", "New class"), button("Close", () => box.close())), newClassForm());
  };
  draw();
  return h("section",
    h("div.row",
      h("input", { type: "search", placeholder: "Search", ariaLabel: "Search", value: filter.text, oninput: watch("text") }),
      groups.length > 0 && h("select", { ariaLabel: "Group", onchange: watch("group") }, h("option", { value: "" }, "All groups"), options),
      button("New class", create, ".main")),
    list);
}

function tile(row) {
  const facts = [row.examples ? count(row.examples, "example") : "only described", row.group].filter(Boolean).join(" · ");
  const onclick = () => edit(row).catch((error) => notify(error.message, "error"));
  const picture = row.examples ? thumbnail(`examples/${row.first_example}`) : h("q.faint", row.description);
  const element = h("button.tile", { onclick }, picture, h("b", row.name), h("small", facts), row.provisional && h("span.tag", "provisional"));
  return acceptDrops(element, (files) => addFiles(row.name, files).then(refresh));
}

async function edit({ name, group, provisional }) {
  const examples = await call("GET", `examples${query({ label: name })}`);
  const finish = async (start) => {
    box.close();
    await start();
    refresh();
  };
  const post = (path, body) => finish(() => change(said("POST", path, body)));
  const erase = async (what, path) => {
    if (await confirmed(`Erase ${what}? This cannot be undone.`, "Erase")) finish(() => change(said("DELETE", path), { undoable: false }));
  };
  const example = ({ id, name: file }) => h("figure", thumbnail(`examples/${id}`, file),
    h("button.corner", { ariaLabel: `Remove ${file || id}`, onclick: () => erase("this example", `examples/${id}`) }, "×"));
  const box = dialog(h("div.stack",
    h("div.row.spread", h("h2", name), button("Close", () => box.close())),
    fillLazily(h("div.tiles"), examples, example),
    dropZone("Drop more examples here, or choose some", (files) => finish(() => addFiles(name, files))),
    inlineForm(h("input", { ariaLabel: "Name", value: name, required: true }), provisional ? "Confirm name" : "Rename", (value) => post("classes/rename", { old: name, new: value })),
    inlineForm(h("input", { ariaLabel: "Group", placeholder: "Group", value: group ?? "" }), "Set group", (value) => post("classes/group", { label: name, group: value })),
    inlineForm(nameField("Merge into…"), "Merge", (into) => post("classes/merge", { labels: [name], into })),
    button("Remove class", () => erase(`${name} and its ${count(examples.length, "example")}`, `classes${query({ label: name })}`), ".danger")));
}
