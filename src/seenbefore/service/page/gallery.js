// What the page knows of the gallery, which other tabs and programs change too.

import { call } from "./api.js";
import { fill, h } from "./parts.js";

export const gallery = {
  may_change: false,
  can_find: false,
  state: null,
  classes: [],
  names: new Set(),
  waiting: new Set(), // the ids of the inbox's images
  room: 0,
  dismissed: 0,
  undo: null,
  watched: new Map(), // examples that cards speak of, by id; empty once one has gone
};

// `update` runs after each sync, while the element is on the page.
export function live(element, update) {
  element.classList.add("live");
  return Object.assign(element, { update });
}

// As `live`, but only once the gallery itself has changed.
export function onChange(element, update) {
  let seen = gallery.state;
  return live(element, () => {
    if (seen === gallery.state) return;
    seen = gallery.state;
    update();
  });
}

export function updateLive() {
  for (const element of document.querySelectorAll(".live")) element.update();
}

let syncing = Promise.resolve();
export const sync = () => (syncing = syncing.catch(() => {}).then(load));

async function load() {
  const access = await call("GET", "access");
  const status = access.may_change ? await call("GET", "status") : { state: null, waiting: [], undo: null };
  if (status.state && status.state !== gallery.state) await loadClasses();
  Object.assign(gallery, access, status, { waiting: new Set(status.waiting) });
  updateLive();
}

async function loadClasses() {
  const watched = [...gallery.watched.keys()];
  const [classes, examples] = await Promise.all([call("GET", "classes"), examplesById(watched)]);
  for (const id of watched) gallery.watched.set(id, examples.get(id));
  Object.assign(gallery, { classes, names: new Set(classes.map(({ name }) => name)) });
  fill(document.getElementById("class-names"), classes.map(({ name }) => h("option", { value: name })));
}

// Those that still exist.
export async function examplesById(examples) {
  return new Map((examples.length ? await call("POST", "examples/list", { examples }) : []).map((example) => [example.id, example]));
}
