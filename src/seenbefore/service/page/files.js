// From what is dropped, pasted or chosen to a list of files, and from there to requests.

import { notify } from "./changes.js";
import { topDialog } from "./dialogs.js";
import { count, h, isTyping, sentence } from "./parts.js";

export const MOST_BYTES = 90e6; // in one request
const MOST_FILES = 500;

const isImage = ({ name, type }) => type.startsWith("image/") || /\.(hei[cf]|hif|jp2|mpo|p[bgnp]m)$/i.test(name);
const isHidden = ({ name }) => /^(\.|__MACOSX$|@eaDir$)/.test(name);
export const pathOf = (file) => [...(file.folders ?? []), file.name].join("/");

// Any element with a `takeFiles` is a target; a drop that misses goes to the dialog or the view.
export function listenForFiles() {
  const targetOf = (element) => {
    while (element && !element.takeFiles) element = element.parentElement;
    return element ?? topDialog() ?? document.querySelector("main > *");
  };
  const highlight = (target) => {
    for (const other of document.querySelectorAll(".over")) other.classList.toggle("over", other === target);
    target?.classList.add("over");
  };
  const give = (target, files) => (target.takeFiles ? target.takeFiles(files) : notify("Images cannot be added here.", "warning"));
  addEventListener("dragover", (event) => {
    if (!event.dataTransfer.types.includes("Files")) return;
    event.preventDefault();
    highlight(targetOf(event.target));
  });
  addEventListener("dragleave", () => highlight(null));
  addEventListener("drop", async (event) => {
    if (!event.dataTransfer.types.includes("Files")) return;
    event.preventDefault();
    highlight(null);
    const target = targetOf(event.target);
    const files = await dropped(event.dataTransfer);
    if (files.length) give(target, files);
  });
  addEventListener("paste", (event) => {
    const { files, types } = event.clipboardData;
    if (files.length && !(isTyping(event) && types.includes("text/plain"))) give(targetOf(null), [...files]);
  });
}

// Of a folder, the images at any depth; each notes its `folders`.
async function dropped({ items }) {
  const given = [...items].filter(({ kind }) => kind === "file").map((item) => [item.webkitGetAsEntry(), item.getAsFile()]);
  const notice = notify("Looking for images…", "busy");
  const [files, unreadable] = [[], []];
  const walk = async (entry, folders) => {
    try {
      if (entry.isDirectory) {
        for (const child of await children(entry)) await walk(child, [...folders, entry.name]);
      } else {
        const file = await new Promise((...settle) => entry.file(...settle));
        if (isImage(file)) files.push(Object.assign(file, { folders }));
        notice.querySelector("p").textContent = `Found ${count(files.length, "image")}…`;
      }
    } catch {
      unreadable.push(h("li", [...folders, entry.name].join("/")));
    }
  };
  for (const [entry, file] of given) {
    if (entry?.isDirectory) await walk(entry, []);
    else files.push(file);
  }
  notice.remove();
  if (unreadable.length) notify("The browser could not open these:", "error.lasting", h("ul", unreadable));
  else if (!files.length) notify("There are no images in that folder.", "error");
  return files;
}

async function children(folder) {
  const [reader, found] = [folder.createReader(), []];
  // Each call gives only some of them.
  for (let some; (some = await new Promise((...settle) => reader.readEntries(...settle))).length; ) found.push(...some);
  return found.filter((entry) => !isHidden(entry)).sort((a, b) => a.name.localeCompare(b.name, "en", { numeric: true }));
}

export function dropZone(text, takeFiles) {
  const onchange = ({ target }) => {
    const files = [...target.files];
    target.value = "";
    if (files.length) takeFiles(files);
  };
  return h("label.drop", { takeFiles }, h("input", { type: "file", multiple: true, accept: "image/*,.heic,.heif", onchange }), text);
}

// Calls `send` with parts small enough for one request each. Resolves to its answers, and to each
// file that failed with the cause.
export async function inParts(files, step, send) {
  const failed = files.filter(({ size }) => size > MOST_BYTES).map(({ name }) => [name, `over ${MOST_BYTES / 1e6} MB`]);
  const [left, answers] = [files.filter(({ size }) => size <= MOST_BYTES), []];
  while (left.length) {
    let bytes = 0;
    const done = files.length - left.length;
    const fitting = left.slice(0, MOST_FILES).filter(({ size }) => (bytes += size) <= MOST_BYTES).length;
    step(`Sending images ${done + 1} to ${done + fitting} of ${files.length}.`, done / files.length);
    try {
      answers.push(await send(left.splice(0, fitting)));
      failed.push(...(answers.at(-1).failed ?? []));
    } catch (error) {
      if (!error.failed) throw Object.assign(error, answers.length && { message: `${count(done, "image")} went in, and the rest did not. ${sentence(error.message)}` });
      failed.push(...error.failed);
    }
  }
  return { answers, failed };
}

export const problemList = (problems) => problems.length > 0 && h("ul", { tabIndex: 0 }, problems.map((problem) => h("li", problem.join(": "))));
