import { button, h } from "./parts.js";

const bar = document.getElementById("bar");
const open = [];

export const clearNotices = () => bar.querySelectorAll(".notice:not(.busy, .lasting)").forEach((notice) => notice.remove());
export const topDialog = () => open.at(-1);
export const closeDialogs = () => [...open].reverse().forEach((box) => box.close());

// All that lies outside a dialog is out of reach, so the bar with Undo moves into it.
export function dialog(title, ...content) {
  const onclose = () => {
    open.splice(open.indexOf(box), 1);
    (topDialog() ?? document.body).append(bar);
    box.remove();
  };
  clearNotices();
  const head = h("div.row.spread", h("h2", title), button("Close", () => box.close()));
  const box = h("dialog", { onclose, ariaLabel: title }, h("div.stack", head, ...content), bar);
  open.push(box);
  document.body.append(box);
  box.showModal();
  return box;
}

// Each option is its text, its value and perhaps a style. Resolves to null if none is chosen.
export function choice(title, content, ...options) {
  return new Promise((resolve) => {
    let chosen = null;
    const choose = (value) => () => {
      chosen = value;
      box.close();
    };
    const cancel = button("Cancel", choose(null));
    const buttons = options.filter(Boolean).map(([text, value, kind]) => button(text, choose(value), kind));
    const box = dialog(title, content, h("div.row", cancel, buttons));
    box.addEventListener("close", () => resolve(chosen));
    cancel.focus();
  });
}
