import { call } from "./api.js";
import { button, change, confirmed, h, percent, refresh, said, thumbnail } from "./parts.js";

export async function qualityView(classes) {
  if (!classes.length) return h("p.card", "There is nothing to measure yet. ", h("a", { href: "#try" }, "Add a first class."));
  const info = await call("GET", "info");
  const findings = h("div.stack", h("p.faint", "Checking the examples…"));
  call("GET", "audit").then(
    (found) => findings.replaceChildren(...(found.length ? found.slice(0, 100).map(finding) : [h("p.faint", "Nothing looks wrong.")])),
    (error) => findings.replaceChildren(h("p.unknown", error.message)));
  return h("section.stack", forecast(info), h("h2", "Examples that look wrong"), findings);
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
  const set = (wanted) => change(async () => `The goal is now to ${(await call("PUT", "goal", wanted)).goal}.`, { undoable: false }).then(refresh);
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

function finding({ kind, message, examples, labels: [label, other] }) {
  const erase = async () => (await confirmed("Erase the first of the two? This cannot be undone.", "Erase")) && change(said("DELETE", `examples/${examples[0]}`), { undoable: false });
  const move = () => change(said("POST", "examples/move", { examples, to: other }));
  const [text, fix] = {
    mislabelled: [`Move to ${other}`, move],
    duplicate: ["Remove the repeat", erase],
    "same class": [`Merge into ${other}`, () => change(said("POST", "classes/merge", { labels: [label], into: other }))],
    "two classes": [`Split off as ${other}`, move],
  }[kind];
  return h("article.card", h("p", message), h("div.tiles", examples.slice(0, 8).map((id) => thumbnail(`examples/${id}`))),
    h("div.row", button(text, async () => (await fix()) && refresh())));
}
