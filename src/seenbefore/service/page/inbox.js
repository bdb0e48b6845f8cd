import { batches, call, form } from "./api.js";
import { addition, button, change, confirmed, count, dropZone, h, inlineForm, nameField, refresh, said, thumbnail } from "./parts.js";

export async function inboxView() {
  const heaps = await call("GET", "inbox");
  const takeFiles = (files) => change(async () => {
    const failed = [];
    let pushedOut = 0;
    for (const part of batches(files)) {
      const received = await call("POST", "inbox", form("files", part));
      failed.push(...received.failed);
      pushedOut += received.pushed_out;
    }
    const full = pushedOut ? `The inbox is full, so the oldest ${count(pushedOut, "image")} made room.` : "";
    return [`Took in ${count(files.length - failed.length, "image")}.`, full, ...failed.slice(0, 3).map((problem) => problem.join(": "))].join(" ");
  }, { undoable: false }).then(refresh);
  const help = heaps.length
    ? "Type a name and press Enter. ↓ and ↑ go between groups, Tab and Space untick an image, Alt+Delete dismisses."
    : "Nothing is waiting. Unknown and unsure images gather here, sorted into likely classes.";
  return h("section.stack", { takeFiles }, dropZone("Drop a pile of images here, to find new classes in it", takeFiles), h("p.faint", help), heaps.map(card));
}

function card({ items, proposed, label, nearest, group }, place) {
  const strays = !proposed && !label;
  const boxes = items.map((id) => h("input", { type: "checkbox", checked: !strays, value: id, ariaLabel: `Image ${id}` }));
  const ticked = () => boxes.filter((box) => box.checked).map((box) => Number(box.value));
  // The inbox may hold the only copy, which an undo would erase; Classes can mend a wrong name.
  const act = async (work) => {
    const chosen = ticked();
    const checked = () => (chosen.length ? work(chosen) : Promise.reject(new Error("Tick some images first.")));
    if (await change(checked, { undoable: false })) refresh();
  };
  const assign = (name) => act(async (chosen) => addition([await call("POST", "inbox/assign", { items: chosen, label: name })], name));
  const dismiss = async () => {
    if (ticked().length > 1 && !(await confirmed(`Erase ${count(ticked().length, "image")} from the inbox?`, "Dismiss"))) return;
    act((chosen) => said("POST", "inbox/dismiss", { items: chosen })());
  };
  const toggle = () => {
    const all = ticked().length < boxes.length;
    for (const box of boxes) box.checked = all;
  };
  const field = nameField("Name a new class, or an old one", label ?? "");
  field.autofocus = place === 0;
  const onkeydown = (event) => {
    const next = { ArrowDown: element.nextElementSibling, ArrowUp: element.previousElementSibling }[event.key];
    // While a name is being typed, the arrows belong to its suggestions.
    const typing = event.target === field && field.value !== (label ?? "");
    if (next && !typing) next.querySelector("form input")?.focus();
    else if (event.key === "Delete" && event.altKey) dismiss();
    else return;
    event.preventDefault();
  };
  const facts = [count(items.length, "image"), nearest && `nearest to ${nearest}`, group && `likely of the group ${group}`];
  const element = h("article.card", { onkeydown },
    h("h2", proposed ? "A new class?" : label ? `More of ${label}?` : "On their own"),
    h("p.faint", facts.filter(Boolean).join(" · ")),
    inlineForm(field, "Add", assign, ".main"),
    h("div.tiles", items.map((id, index) => h("label.pick", boxes[index], thumbnail(`inbox/${id}`)))),
    h("div.row", button("Tick all or none", toggle), button("Of no class", () => assign(null)), button("Dismiss", dismiss)));
  return element;
}
