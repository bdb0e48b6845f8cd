import { call, takeToken } from "./api.js";
import { classesView } from "./classes.js";
import { inboxView } from "./inbox.js";
import { h } from "./parts.js";
import { qualityView } from "./quality.js";
import { tryView } from "./try.js";

const views = { try: tryView, classes: classesView, inbox: inboxView, quality: qualityView };
const main = document.querySelector("main");
let showing = 0;

async function load() {
  const [classes, waiting] = await Promise.all([call("GET", "classes"), call("GET", "inbox/size")]);
  Object.assign(document.getElementById("waiting"), { textContent: waiting, hidden: !waiting });
  document.getElementById("class-names").replaceChildren(...classes.map(({ name }) => h("option", { value: name })));
  return classes;
}

async function show(event) {
  takeToken();
  const turn = ++showing;
  const name = Object.hasOwn(views, location.hash.slice(1)) ? location.hash.slice(1) : "try";
  for (const link of document.querySelectorAll("nav a")) link.ariaCurrent = link.hash === `#${name}` ? "page" : null;
  if (event?.type !== "refresh") main.replaceChildren(h("p.faint", "Loading…"));
  const view = await load().then(views[name]).catch((error) => h("p.card", { role: "alert" }, error.message));
  if (turn !== showing) return;
  main.replaceChildren(view);
  view.querySelector("[autofocus]")?.focus({ preventScroll: true });
}

addEventListener("hashchange", show);
addEventListener("refresh", show);
addEventListener("changed", () => load().catch(() => {}));
addEventListener("paste", ({ clipboardData }) => {
  if (clipboardData.files.length) main.firstChild.takeFiles?.([...clipboardData.files]);
});
// A file that misses its target must not replace the page.
for (const kind of ["dragover", "drop"]) addEventListener(kind, (event) => event.preventDefault());
show();
