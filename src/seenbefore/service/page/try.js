import { call, form, query } from "./api.js";
import { newClassForm } from "./classes.js";
import { addFiles, addition, button, change, count, dropZone, h, inlineForm, nameField, percent, thumbnail } from "./parts.js";

const results = h("div.stack"); // outlives a visit to another view
let queue = Promise.resolve();

const finding = h("input", { type: "checkbox" });

export async function tryView(classes) {
  if (!classes.length) {
    const steps = "Name a class and give it a few images, about five. Then drop any image here, to see it named or called unknown.";
    return h("section.card", h("h1", "Start with your first class"), h("p", steps), newClassForm());
  }
  const takeFiles = (files) => {
    const cards = files.map((file) => h("article.card", h("p.faint", `Looking at ${file.name}…`)));
    const look = finding.checked && finding.isConnected ? scene : answer;
    results.prepend(...cards);
    files.forEach((file, place) => {
      queue = queue.then(() => look(file, cards[place])).catch(failing(cards[place]));
    });
  };
  const hint = classes.length === 1 && h("p.faint", "It knows one class so far. Add more under ", h("a", { href: "#classes" }, "Classes"), ", or name what it calls unknown.");
  const option = (await call("GET", "info")).scenes > 0 && h("label.row", finding, "These are whole scenes: find the subjects in them");
  return h("section.stack", { takeFiles }, dropZone("Drop or paste images here, or choose some", takeFiles), option, hint, results);
}

const failing = (card) => (error) => card.replaceChildren(h("p.unknown", error.message));

async function scene(file, card) {
  const found = (await call("POST", "classify?find=true", form("file", [file]))).filter(({ box }) => box);
  const marks = found.map(({ box: [left, top, right, bottom], label }) => {
    const mark = h(label ? "div.box.known" : "div.box.unknown", h("span", label ?? "Unknown"));
    mark.style.inset = [top, 1 - right, 1 - bottom, left].map((share) => `${100 * share}%`).join(" ");
    return mark;
  });
  // Not every browser shows every format that the server reads.
  const picture = h("img", { src: URL.createObjectURL(file), alt: file.name, onerror: () => picture.parentNode.remove() });
  const cards = found.map(() => h("article.card", h("p.faint", "Looking closer…")));
  const title = found.length ? `${count(found.length, "subject")} in ${file.name}` : `Nothing found in ${file.name}`;
  card.replaceChildren(h("h2", title), h("div.scene", picture, marks), ...cards);
  for (const [place, { box }] of found.entries()) await answer(file, cards[place], box).catch(failing(cards[place]));
}

function cropFile(dataUrl, name) {
  return new File([Uint8Array.from(atob(dataUrl.split(",")[1]), (character) => character.charCodeAt(0))], name);
}

async function answer(given, card, box = []) {
  const { answer, image, maps, examples, note } = await call("POST", `explain${query(box.map((edge) => ["box", edge]))}`, form("file", [given]));
  const file = box.length ? cropFile(image, given.name) : given;
  const doubtful = !answer.label || answer.unsure;
  const items = doubtful ? (await call("POST", "inbox", form("files", [file]))).items : [];
  dispatchEvent(new Event("changed"));

  const teach = async (label) => {
    const fromInbox = async () => addition([await call("POST", "inbox/assign", { items, label })], label);
    if (await (items.length ? change(fromInbox, { undoable: false }) : addFiles(label, [file]))) actions.replaceChildren(h("p.known", `Added to ${label}.`));
  };
  const choices = [answer.nearest, ...answer.runners_up.map(({ label }) => label)];
  const actions = h("div.row",
    choices.map((label) => button(`${label === answer.label ? "Right: add to" : "It is"} ${label}`, () => teach(label))),
    inlineForm(nameField("Another class, or a new one"), "Add", teach));
  const facts = [
    !answer.label && `nearest to ${answer.nearest}`,
    `score ${answer.score.toFixed(2)}, threshold ${answer.threshold.toFixed(2)}`,
    answer.group && (answer.label ? `group ${answer.group}` : `likely of the group ${answer.group} (${percent(answer.group_confidence)})`),
    doubtful && "kept in the inbox",
  ];
  const figure = (picture, caption) => h("figure", picture, h("figcaption", caption));
  card.replaceChildren(
    h(answer.label ? "h2.known" : "h2.unknown", answer.label ?? "Unknown",
      answer.provisional && h("span.tag", "provisional"), answer.unsure && h("span.tag", "unsure")),
    h("p.faint", facts.filter(Boolean).join(" · ")),
    h("p.faint", note ?? ""),
    h("div.pictures", figure(h("img", { src: image, alt: "" }), file.name), maps.map((map) => figure(h("img", { src: map.image, alt: "Heat map" }), map.title))),
    h("h3", examples.length ? "Nearest examples" : ""),
    h("div.tiles", examples.map(({ id, label }) => figure(thumbnail(`examples/${id}`), label))),
    actions);
}
