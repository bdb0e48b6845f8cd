// From what is typed to the class that is meant.

import { choice } from "./dialogs.js";
import { gallery } from "./gallery.js";
import { h } from "./parts.js";

const UNDECOMPOSED = { ß: "ss", æ: "ae", œ: "oe", ø: "o", ł: "l", đ: "d", ı: "i" };

// Without case, accents, hyphens or spaces.
export const folded = (text) =>
  text.normalize("NFKD").toLowerCase().replace(/[\p{Diacritic}\p{Pd}\s_'’]/gu, "").replace(/[ßæœøłđı]/g, (letter) => UNDECOMPOSED[letter]);

export function nameField(placeholder, value = "") {
  const field = h("input", { placeholder, ariaLabel: placeholder, value, required: true, maxLength: 255, autocomplete: "off" });
  field.setAttribute("list", "class-names");
  return field;
}

// A target is a `label`, and as `existing` the same again if the server must not make that class.
export const existingClass = (label) => ({ label, existing: label });

// Resolves to a target, or to null if the user thinks better of it.
export async function meantClass(label, except) {
  if (gallery.names.has(label)) return existingClass(label);
  const key = folded(label);
  const like = [...gallery.names].find((name) => name !== except && folded(name) === key);
  if (like) {
    const text = h("p", `There is a class “${like}”. “${label}” would be a second, separate one.`);
    return choice("The same class?", text, [`Use ${like}`, existingClass(like), ".main"], ["Keep them apart", { label }]);
  }
  if (key !== "unknown") return { label };
  const text = h("p", "“Unknown” is the answer for an image that fits no class. A class of that name would be hard to tell from it. For images that the gallery should reject, choose “Of no class” in the Inbox.");
  return choice(`A class called “${label}”?`, text, ["Make the class", { label }]);
}
