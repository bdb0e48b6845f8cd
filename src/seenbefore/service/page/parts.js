// Building blocks. Text only ever becomes a text node, so no name can become markup.

import { batches, call, form } from "./api.js";

export function h(kind, ...rest) {
  const [tag, ...classes] = kind.split(".");
  const element = document.createElement(tag);
  element.classList.add(...classes);
  if (rest[0]?.constructor === Object) Object.assign(element, rest.shift());
  element.append(...rest.flat().filter((child) => child || child === 0));
  return element;
}

export const count = (n, noun) => `${n.toLocaleString("en")} ${noun}${n === 1 ? "" : noun.endsWith("s") ? "es" : "s"}`;
export const percent = (share) => (share >= 0.995 ? "over 99%" : `${Math.round(100 * share)}%`);
export const refresh = () => dispatchEvent(new Event("refresh"));

let fading;
export function notify(text, kind = "", ...extras) {
  const notice = document.getElementById("notice");
  notice.replaceChildren(h("span", text), ...extras);
  notice.className = kind;
  notice.hidden = false;
  clearTimeout(fading);
  if (kind !== "busy") fading = setTimeout(() => (notice.hidden = true), kind ? 15000 : 7000);
}

// Runs a change and reports on it. `work` returns the message. Resolves to whether it went well.
export async function change(work, { undoable = true } = {}) {
  notify("Working…", "busy");
  try {
    const before = await call("GET", "undo");
    const message = await work();
    const number = await call("GET", "undo");
    const undo = () => change(said("POST", `undo?change=${number}`), { undoable: false }).then(refresh);
    notify(message, "", ...(undoable && number > before ? [button("Undo", undo)] : []));
    dispatchEvent(new Event("changed"));
    return true;
  } catch (error) {
    notify(error.message, "error");
    return false;
  }
}

export const said = (...request) => async () => (await call(...request)).message;

export function addition(reports, label) {
  const total = (part) => reports.reduce((sum, report) => sum + part(report), 0);
  const added = total((r) => r.strangers + Object.values(r.added).reduce((a, b) => a + b, 0));
  const repeated = total((r) => r.duplicates);
  const problems = reports.flatMap((r) => [...r.failed, ...r.conflicts]).slice(0, 3);
  const message = [
    `Added ${count(added, "image")} ${label === null ? "of no class" : `to ${label}`}.`,
    repeated ? `${count(repeated, "image")} already there.` : "",
    ...problems.map(([image, cause]) => `${image}: ${cause}.`),
  ].join(" ");
  if (!added) throw new Error(message);
  return message;
}

export function addFiles(label, files) {
  const parts = batches(files);
  return change(async () => {
    const reports = [];
    for (const part of parts) reports.push(await call("POST", "examples", form("files", part, { label })));
    return addition(reports, label);
  }, { undoable: parts.length === 1 });
}

export const button = (text, onclick, kind = "") => h(`button${kind}`, { type: "button", onclick }, text);

export function nameField(placeholder, value = "") {
  const field = h("input", { placeholder, ariaLabel: placeholder, value, required: true, maxLength: 255, autocomplete: "off" });
  field.setAttribute("list", "class-names");
  return field;
}

export function inlineForm(field, text, submit, kind = "") {
  const onsubmit = (event) => {
    event.preventDefault();
    submit(field.value.trim());
  };
  return h("form.row", { onsubmit }, field, h(`button${kind}`, text));
}

export function acceptDrops(element, take) {
  element.ondragover = (event) => {
    event.preventDefault();
    element.classList.add("over");
  };
  element.ondragleave = () => element.classList.remove("over");
  element.ondrop = (event) => {
    event.preventDefault();
    element.classList.remove("over");
    if (event.dataTransfer.files.length) take([...event.dataTransfer.files]);
  };
  return element;
}

export function dropZone(text, take) {
  const onchange = ({ target }) => {
    const files = [...target.files];
    target.value = "";
    if (files.length) take(files);
  };
  const input = h("input", { type: "file", multiple: true, accept: "image/*,.heic,.heif", onchange });
  return acceptDrops(h("label.drop", input, text), take);
}

export function whenSeen(element, work) {
  const observer = new IntersectionObserver((entries) => {
    if (!entries.some((entry) => entry.isIntersecting)) return;
    observer.disconnect();
    work();
  }, { rootMargin: "300px" });
  observer.observe(element);
  return element;
}

// An img tag cannot send the token, so pictures are fetched, once they come into view.
export function thumbnail(path, alt = "") {
  const image = h("img", { alt, src: "data:image/svg+xml,%3Csvg xmlns='http://www.w3.org/2000/svg'/%3E" });
  return whenSeen(image, async () => {
    const blob = await call("GET", `${path}/image`).catch(() => null);
    if (!blob) return;
    image.onload = () => URL.revokeObjectURL(image.src);
    image.src = URL.createObjectURL(blob);
  });
}

// Fills a container a screenful at a time.
export function fillLazily(container, items, draw, start = 0) {
  const stop = start + 60;
  container.append(...items.slice(start, stop).map(draw));
  if (stop < items.length) whenSeen(container.lastChild, () => fillLazily(container, items, draw, stop));
  return container;
}

export function dialog(...content) {
  const box = h("dialog", { onclose: () => box.remove() }, ...content);
  document.body.append(box);
  box.showModal();
  return box;
}

export function confirmed(question, verb) {
  return new Promise((resolve) => {
    const actions = h("div.row", button("Cancel", () => box.close()), button(verb, () => box.close("yes"), ".danger"));
    const box = dialog(h("p", question), actions);
    box.addEventListener("close", () => resolve(box.returnValue === "yes"));
  });
}
