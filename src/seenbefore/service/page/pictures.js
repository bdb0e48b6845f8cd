import { call } from "./api.js";
import { dialog } from "./dialogs.js";
import { button, h, whenSeen } from "./parts.js";

const BLANK = "data:image/svg+xml,%3Csvg xmlns='http://www.w3.org/2000/svg'/%3E";

export function showBlob(image, blob) {
  const src = URL.createObjectURL(blob);
  image.addEventListener("load", () => URL.revokeObjectURL(src), { once: true });
  return Object.assign(image, { src, draggable: false });
}

// An img tag cannot send the token, so pictures are fetched, once they come into view.
export function thumbnail(path, alt = "", large = false) {
  const image = h("img", { alt, src: BLANK });
  const load = () => call("GET", `${path}/image?large=${large}`).then(
    (blob) => showBlob(image, blob),
    (error) => error.passing && image.isConnected && setTimeout(load, 3000));
  return whenSeen(image, load);
}

export const figure = (picture, ...caption) => h("figure", picture, h("figcaption", ...caption));
export const nameOf = ({ id, name }) => name || `#${id}`;

function enlarger(path, name) {
  const element = button("⤢", () => dialog(name, h("div.enlarged", thumbnail(path, name, true))), ".corner");
  return Object.assign(element, { ariaLabel: `Enlarge ${name}`, title: "Enlarge" });
}

export function exampleFigure(example) {
  const path = `examples/${example.id}`;
  return h("figure", thumbnail(path), h("figcaption", h("b", example.label ?? "Of no class"), nameOf(example)), enlarger(path, nameOf(example)));
}

// A picture to tick.
export function pick(path, name, box, caption) {
  const input = h("input", { type: "checkbox", ariaLabel: name, ...box });
  return h("div", h("label.pick", input, thumbnail(path), caption && h("small", caption)), enlarger(path, name));
}
