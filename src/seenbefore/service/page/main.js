import { OUT_OF_DATE, takeToken } from "./api.js";
import { notify, undo } from "./changes.js";
import { classesView } from "./classes.js";
import { clearNotices, closeDialogs } from "./dialogs.js";
import { listenForFiles } from "./files.js";
import { gallery, live, sync, updateLive } from "./gallery.js";
import { inboxView } from "./inbox.js";
import { failure, fill, h, isTyping } from "./parts.js";
import { qualityView } from "./quality.js";
import { tryView } from "./try.js";

const views = { try: tryView, classes: classesView, inbox: inboxView, quality: qualityView };
const main = document.querySelector("main");
let showing = 0;

function viewName() {
  const name = location.hash.slice(1);
  return gallery.may_change && Object.hasOwn(views, name) ? name : "try";
}

async function show() {
  const turn = ++showing;
  main.firstChild?.classList.remove("live"); // or it could ask for one redraw after another
  const view = await (async () => {
    const current = await takeToken();
    await sync().catch((error) => Promise.reject(current ? error : new Error(OUT_OF_DATE)));
    if (!current) notify("That link is out of date, so this page goes on with the one that you opened before.", "warning");
    return views[viewName()]();
  })().catch((error) => h("div.card", failure(error, show)));
  if (turn !== showing) return;
  fill(main, view);
  updateLive();
  view.querySelector("[autofocus]")?.focus({ preventScroll: true });
}

function visit() {
  if (location.hash.includes("token=")) clearNotices();
  closeDialogs();
  fill(main, h("p.faint", location.hash === "#inbox" ? "Sorting the images into groups…" : "Loading…"));
  show();
}

live(document.querySelector("nav"), () => {
  for (const link of document.querySelectorAll("nav a")) {
    link.ariaCurrent = link.hash === `#${viewName()}` ? "page" : null;
    link.hidden = !gallery.may_change && link.hash !== "#try";
  }
  Object.assign(document.getElementById("waiting"), { textContent: gallery.waiting.size, hidden: !gallery.waiting.size });
});
document.querySelector("nav").onclick = clearNotices;
addEventListener("hashchange", visit);
addEventListener("redraw", show);
addEventListener("focus", () => sync().catch(() => {}));
addEventListener("keydown", (event) => {
  const wanted = event.key.toLowerCase() === "z" && (event.ctrlKey || event.metaKey) && !event.shiftKey && !event.altKey;
  if (wanted && !event.repeat && !isTyping(event)) undo();
});
listenForFiles();
visit();
