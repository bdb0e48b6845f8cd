// The groups stay as they are while they are worked through: an action only hides its own images.

import { addPile, assigning } from "./adding.js";
import { call, query } from "./api.js";
import { asking, change, notify, said } from "./changes.js";
import { choice } from "./dialogs.js";
import { NO_CLASS } from "./editor.js";
import { dropZone } from "./files.js";
import { gallery, live } from "./gallery.js";
import { existingClass, meantClass, nameField } from "./names.js";
import { button, count, fill, h, inlineForm, isTyping, oneAtATime, redrawView } from "./parts.js";
import { figure, pick, thumbnail } from "./pictures.js";

const KEYS = "Type a name and press Enter. ↓ and ↑ go between groups, and Space ticks an image. Outside a text field, Alt+Delete dismisses and Ctrl+Z undoes.";
const DOUBLE_CLICK = 500;
const EMPTY = "Nothing is waiting. Unknown and unsure images gather here, sorted into likely classes.";

// By image, so that they outlive a new grouping and a visit to another view.
const [ticks, typed] = [new Map(), new Map()];

export async function inboxView() {
  const groups = await call("GET", "inbox");
  const grouped = new Set(groups.flatMap(({ items }) => items));
  const takeFiles = (files) => addPile(files, redrawView);
  const [help, arrivals, dismissed] = [h("p.faint"), h("span"), h("span")];
  const regroup = button("Group anew", redrawView);
  const cards = h("div.stack", groups.map(card));
  if (groups.length) cards.firstChild.autofocus = true;
  const ungrouped = () => [...gallery.waiting].filter((id) => !grouped.has(id)).length;
  const view = h("section.stack", { takeFiles, afterUndo: () => ungrouped() && redrawView() },
    dropZone("Drop a pile of images or a folder here, to find new classes in it", takeFiles),
    help, h("div.row", regroup, arrivals, dismissed), cards);
  return live(view, () => {
    const [unseen, kept] = [ungrouped(), gallery.dismissed];
    if (unseen && unseen === gallery.waiting.size) redrawView();
    fill(help, gallery.waiting.size ? h("span.keys", KEYS) : EMPTY);
    regroup.hidden = !gallery.waiting.size;
    fill(arrivals, unseen > 0 && h("b", `to see ${count(unseen, "more image")}`));
    fill(dismissed, kept > 0 && button(`Erase ${count(kept, "dismissed image")}`, () => eraseDismissed(kept)));
  });
}

async function eraseDismissed(expected) {
  const text = h("p", "Dismissed images are kept so that Undo can bring them back. This cannot be undone.");
  if (!(await choice(`Erase ${count(expected, "dismissed image")}?`, text, ["Erase", true, ".danger"]))) return;
  await change(async () => (await call("DELETE", `inbox/dismissed${query({ expected })}`)).message);
}

function card({ items, proposed, label, nearest, group }) {
  const waiting = () => items.filter((id) => gallery.waiting.has(id));
  const isTicked = (id) => ticks.get(id) ?? Boolean(proposed || label);
  const ticked = () => waiting().filter(isTicked);
  const tick = (ids, checked) => {
    for (const id of ids) ticks.set(id, checked);
    element.update();
  };
  const tiles = items.map((id) => pick(`inbox/${id}`, `Image ${id}`, { onchange: ({ target }) => tick([id], target.checked) }));
  const field = nameField("Name a new class, or an old one", items.map((id) => typed.get(id)).find(Boolean) ?? label ?? "");
  field.oninput = () => items.forEach((id) => typed.set(id, field.value));

  // The focus goes to a card and never to its field, so that a second Enter does nothing.
  const act = oneAtATime(async (plan) => {
    const chosen = ticked();
    if (!chosen.length) return notify("Tick some images first.", "error");
    const work = await plan(chosen);
    if (!work) return;
    await change(work, () => {
      holdClicks(element.parentNode);
      for (const id of items) if (gallery.waiting.has(id)) typed.delete(id);
      if (waiting().length) field.value = label ?? "";
      if (document.activeElement === document.body || element.contains(document.activeElement)) {
        goTo(waiting().length ? element : (neighbour(element, 1) ?? neighbour(element, -1)));
      }
    });
  });
  const assignTo = (meant) => act(async (chosen) => {
    const target = await meant(chosen);
    return target && assigning(chosen, target);
  });
  const assign = (name) => assignTo(() => (name === label ? existingClass(label) : meantClass(name)));
  const reject = () => assignTo((chosen) => confirmNoClass(chosen, label, reject));
  const dismiss = () => act((chosen) => said("POST", "inbox/dismiss", { items: chosen }));

  const onkeydown = (event) => {
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (isTyping(event)) {
      if (event.key === "Escape") element.focus();
    } else if (step || (event.key === "Delete" && event.altKey)) {
      event.preventDefault();
      if (step) goTo(neighbour(element, step));
      else if (!event.repeat) dismiss();
    } else if (event.target === element && /^\S$/u.test(event.key) && !event.ctrlKey && !event.metaKey) {
      field.focus();
      field.select();
    }
  };
  const facts = h("p.faint");
  const element = h("article.card", { onkeydown, tabIndex: -1 },
    h("h2", proposed ? "A new class?" : label ? `More of ${label}?` : "On their own"),
    facts,
    inlineForm(field, "Add", assign, ".main"),
    h("div.tiles", tiles),
    h("div.row", button("Tick all or none", () => tick(waiting(), ticked().length < waiting().length)), button("Of no class…", reject), button("Dismiss", dismiss)));
  return live(element, () => {
    element.hidden = !waiting().length;
    items.forEach((id, place) => {
      tiles[place].hidden = !gallery.waiting.has(id);
      tiles[place].querySelector("input").checked = isTicked(id);
    });
    const gone = label && !gallery.names.has(label) && `${label} has been renamed or removed`;
    const notes = [`${ticked().length} of ${count(waiting().length, "image")} ticked`, gone, gallery.names.has(nearest) && `nearest to ${nearest}`, group && `likely of the group ${group}`];
    fill(facts, notes.filter(Boolean).join(" · "));
  });
}

function neighbour(element, step) {
  do element = step > 0 ? element.nextElementSibling : element.previousElementSibling;
  while (element?.hidden);
  return element;
}

// The next group slides under the pointer, where a slow double click would hit its button.
function holdClicks(element) {
  element.style.pointerEvents = "none";
  setTimeout(() => (element.style.pointerEvents = ""), DOUBLE_CLICK);
}

function goTo(element) {
  element?.focus({ preventScroll: true });
  element?.scrollIntoView({ block: "nearest" });
}

// Resolves to a target: no class, or the class that the images look like.
async function confirmNoClass(items, grouped, retry) {
  const answers = gallery.classes.length ? await asking(call("POST", "inbox/classify", { items }), retry) : [];
  if (!answers) return null;
  const votes = Map.groupBy(answers, ({ label, unsure, nearest }) => label ?? (unsure ? nearest : grouped));
  const [like, alike] = [...votes].filter(([name]) => gallery.names.has(name)).sort((a, b) => b[1].length - a[1].length)[0] ?? [];
  const nearest = gallery.classes.find(({ name }) => name === (like ?? answers[0]?.nearest));
  const content = h("div.stack",
    h("p", NO_CLASS, " They are listed under Classes. To be rid of them and teach nothing, use Dismiss."),
    like ? h("p.unknown", { role: "alert" }, `${alike.length} of these ${alike.length === 1 ? "looks" : "look"} like ${like}. Real images of ${like} may then be called unknown.`)
      : nearest && h("p", `The nearest class is ${nearest.name}. If these show that, add them to it instead.`),
    h("div.tiles",
      items.slice(0, 4).map((id) => figure(thumbnail(`inbox/${id}`), "ticked")),
      nearest?.first_example && figure(thumbnail(`examples/${nearest.first_example}`), h("b", nearest.name))));
  return choice(`Mark ${count(items.length, "image")} as of no class?`, content,
    nearest && [`Add to ${nearest.name}`, existingClass(nearest.name), like ? ".main" : ""],
    ["Of no class", { label: null }, like ? ".danger" : ".main"]);
}
