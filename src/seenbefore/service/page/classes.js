import { addFiles, namesForm, newClassForm } from "./adding.js";
import { call } from "./api.js";
import { dialog } from "./dialogs.js";
import { editClass, editNegatives } from "./editor.js";
import { gallery, onChange } from "./gallery.js";
import { existingClass, folded } from "./names.js";
import { button, count, fill, h, lazyList, loadInto } from "./parts.js";
import { thumbnail } from "./pictures.js";

const filter = { text: "", group: "" };

export function classesView() {
  const watch = (key) => ({ target }) => {
    filter[key] = target.value;
    draw();
  };
  const [total, negatives, tiles] = [h("p.faint"), h("div"), lazyList("div.tiles.large", tile)];
  const groups = h("select", { ariaLabel: "Group", onchange: watch("group") });
  const draw = () => {
    const text = folded(filter.text);
    const matches = ({ name, group }) => [name, group ?? ""].some((own) => folded(own).includes(text));
    const shown = gallery.classes.filter((row) => matches(row) && (!filter.group || row.group === filter.group));
    fill(total, `${count(shown.length, "class")}. Drop images on one to add them.`);
    tiles.show(shown);
  };
  const update = () => {
    const names = [...new Set(gallery.classes.map(({ group }) => group).filter(Boolean))].sort();
    if (!names.includes(filter.group)) filter.group = "";
    fill(groups, h("option", { value: "" }, "All groups"), names.map((value) => h("option", { value }, value)));
    Object.assign(groups, { value: filter.group, hidden: !names.length });
    loadInto(negatives, negativesLink);
    draw();
  };
  update();
  const search = h("input", { type: "search", placeholder: "Search", ariaLabel: "Search", value: filter.text, oninput: watch("text") });
  const tools = h("div.row", search, groups, button("From names", fromNames), button("New class", newClass, ".main"));
  return onChange(h("section.stack", { takeFiles: newClass }, tools, h("div.row.spread", total, negatives), tiles), update);
}

function newClass(files) {
  const form = newClassForm(() => box.close());
  const box = Object.assign(dialog("New class", form), { takeFiles: form.takeFiles });
  if (files) form.takeFiles(files);
}

function fromNames() {
  const box = dialog("Classes from their names", namesForm(() => box.close()));
}

async function negativesLink() {
  const { length } = await call("GET", "examples?unknown=true");
  return length > 0 && button(`Of no class: ${count(length, "image")}`, editNegatives);
}

function tile(row) {
  const facts = [row.examples ? count(row.examples, "example") : "only described", row.group].filter(Boolean).join(" · ");
  const picture = row.examples ? thumbnail(`examples/${row.first_example}`) : h("q.faint", row.description);
  const content = [picture, h("b", row.name), h("small", facts), row.provisional && h("span.tag", "provisional")];
  return Object.assign(button(content, () => editClass(row.name), ".tile"), { takeFiles: (files) => addFiles(files, existingClass(row.name)) });
}
