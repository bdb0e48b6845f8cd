import { call, query } from "./api.js";
import { change, said } from "./changes.js";
import { merge } from "./editor.js";
import { FIELD_IMAGES, useAsField } from "./field.js";
import { dropZone } from "./files.js";
import { examplesById, gallery, live, onChange } from "./gallery.js";
import { button, count, h, lazyList, loadInto, percent, redrawView } from "./parts.js";
import { exampleFigure } from "./pictures.js";
import { erase } from "./removal.js";

const PICTURED = 8; // examples of one finding

export async function qualityView() {
  if (!gallery.classes.length) return onChange(h("p.card", "There is nothing to measure yet. ", h("a", { href: "#try" }, "Add a first class.")), redrawView);
  const scenes = h("input", { type: "checkbox" });
  const takeFiles = (files) => useAsField(files, scenes.checked);
  const cards = h("div.stack");
  const load = () => loadInto(cards, async () => {
    const info = await call("GET", "info");
    return [forecast(info), fieldCard(info, scenes, takeFiles)];
  });
  await load();
  const view = h("section.stack", { takeFiles }, cards, h("h2", "Examples that look wrong"), findings());
  return onChange(view, () => (gallery.classes.length ? load() : redrawView()));
}

function forecast({ expected, goal, advice, choice }) {
  const [known, unknown] = [h("b"), h("b")];
  const show = (accepted, rejected) => {
    known.textContent = percent(accepted);
    unknown.textContent = percent(rejected);
  };
  show(expected.known_accepted, expected.unknown_rejected);
  const poorer = [expected.poorer_camera].filter(Boolean).map((rates) =>
    `From a poorer camera, expect roughly ${percent(rates.known_accepted)} accepted and ${percent(rates.unknown_rejected)} rejected.`);
  const steps = expected.trade_off;
  const distances = steps.map(([accepted]) => Math.abs(accepted - expected.known_accepted));
  const oninput = () => {
    show(...steps[slider.value]);
    apply.disabled = false;
  };
  const slider = h("input", { type: "range", min: 0, max: steps.length - 1, value: distances.indexOf(Math.min(...distances)), ariaLabel: "Known images accepted", oninput });
  const set = (wanted) => change(async () => `The goal is now to ${(await call("PUT", "goal", wanted)).goal}. It was to ${goal}.`);
  const apply = button("Use this", () => set({ keep_known: steps[slider.value][0] }), ".main");
  apply.disabled = true;
  return h("article.card",
    h("h2", "What to expect"),
    h("div.figures", h("p", known, "of known images accepted"), h("p", unknown, `of unknown images rejected${expected.at_best ? ", at best" : ""}`)),
    slider,
    h("div.row.spread.faint", h("span", "stricter"), h("span", "more lenient")),
    h("div.row", apply, button("Balance both", () => set({}))),
    [`The goal is to ${goal}.`, expected.assumes, ...poorer, choice.description, ...advice].map((text) => h("p.faint", text)));
}

function fieldCard({ expected }, scenes, takeFiles) {
  const forget = () => change(() => call("DELETE", "field").then(() => "Forgot what the field images showed."));
  return h("article.card",
    h("h2", "Another camera?"),
    h("p.faint", FIELD_IMAGES),
    gallery.can_find && h("label.row", scenes, "They are whole scenes"),
    dropZone("Drop field images or their folder here, or choose some", takeFiles),
    expected.field_images > 0 && h("div.row", button(`Forget the ${count(expected.field_images, "field image")}`, forget)));
}

function findings() {
  const [standing, dismissed] = [lazyList("div.stack", (each) => finding(each, true)), lazyList("div.stack", (each) => finding(each, false))];
  const [element, summary] = [h("div.stack", h("p.faint", "Checking the examples…")), h("summary")];
  const details = h("details", summary, dismissed);
  const load = async () => {
    const lists = [await call("GET", "audit"), await call("GET", "audit?dismissed=true")];
    const pictured = ({ examples, compared }) => [examples.slice(0, PICTURED), compared];
    const found = await examplesById(lists.flat().map(pictured).flat(2));
    const withPictures = (each) => ({ ...each, pictures: pictured(each).map((ids) => ids.map((id) => found.get(id)).filter(Boolean)) });
    const [open, closed] = lists.map((list) => list.map(withPictures));
    standing.show(open);
    dismissed.show(closed);
    summary.textContent = count(closed.length, "dismissed finding");
    return [open.length ? standing : h("p.faint", "Nothing looks wrong."), closed.length > 0 && details];
  };
  let seen;
  return live(element, () => {
    const now = gallery.classes.length && `${gallery.state} ${gallery.undo?.path}`; // a dismissal changes only the latter
    if (now && now !== seen) loadInto(element, load);
    seen = now;
  });
}

function finding({ kind, message, examples, pictures, labels: [label, other] }, standing) {
  const move = (existing) => () => change(said("POST", `examples/move${query({ existing })}`, { examples, to: other }));
  const [text, fix] = {
    mislabelled: [`Move to ${other}`, move([label, other])],
    duplicate: ["Remove the first", () => erase({ examples: examples.slice(0, 1) })],
    "same class": [`Merge into ${other}`, () => merge(label, other)],
    "two classes": [`Split off as ${other}`, move(label)],
  }[kind];
  const [doubted, others] = pictures.map((row) => row.map(exampleFigure));
  const between = others.length > 0 && h("p.beside.faint", kind === "mislabelled" ? "looks like" : "and the rest");
  const dismiss = () => change(said("POST", "audit/dismiss", { kind, examples }));
  return h("article.card", h("p", message), h("div.tiles", doubted, between, others), h("div.row", button(text, fix), standing && button("It is fine", dismiss)));
}
