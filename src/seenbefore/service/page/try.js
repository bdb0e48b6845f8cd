import { answerContent, classify } from "./answer.js";
import { useAsField } from "./field.js";
import { dropZone, pathOf } from "./files.js";
import { gallery, live, onChange } from "./gallery.js";
import { button, count, fill, h, loadInto, redrawView } from "./parts.js";
import { lessons, sceneContent } from "./scene.js";
import { welcomeView } from "./welcome.js";

// These outlive a visit to another view.
const [results, tally, scenes] = [h("div.stack"), h("div.row"), h("input", { type: "checkbox" })];
let [tried, answered, queue] = [[], 0, Promise.resolve()];

export function tryView() {
  const isNew = () => gallery.may_change && !gallery.classes.length;
  if (isNew()) return onChange(welcomeView(), () => isNew() || redrawView());
  const hint = h("p.faint");
  const view = h("section.stack", { takeFiles },
    dropZone("Drop or paste images here, or choose some", takeFiles),
    (gallery.may_change || gallery.can_find) && h("label.row", scenes, "These are whole scenes: box the subjects in them"),
    hint, tally, results);
  return live(view, () => {
    if (isNew()) return redrawView();
    const single = gallery.classes.length === 1 && ["It knows one class so far. Add more under ", h("a", { href: "#classes" }, "Classes"), ", or name what it calls unknown."];
    fill(hint, gallery.may_change ? single : "This link may only ask. To correct answers or see the reasons, open the owner's link.");
  });
}

function takeFiles(files) {
  const [round, whole] = [tried, scenes.checked];
  const cards = files.map((file) => h("article.card", h("p.faint", `Looking at ${pathOf(file)}…`)));
  results.prepend(fill(new DocumentFragment(), cards));
  files.forEach((file, place) => {
    const look = async () => (whole ? sceneContent(file) : answerContent({ file, answer: await classify(file), keep: true }));
    tried.push(file);
    queue = queue.then(async () => {
      if (round === tried) await loadInto(cards[place], look);
      if (round === tried) answered++;
      showTally();
    });
  });
  showTally();
}

function clear() {
  [tried, answered] = [[], 0];
  lessons.clear();
  gallery.watched.clear();
  results.replaceChildren();
  showTally();
}

const total = h("span.faint");
const asField = button("Use these as field images", () => useAsField([...tried], scenes.checked));
tally.append(total, asField, button("Clear", clear));
showTally();

function showTally() {
  tally.hidden = !tried.length;
  asField.hidden = !gallery.may_change;
  fill(total, answered < tried.length ? `Looked at ${answered} of ${count(tried.length, "image")}…` : count(tried.length, "image"));
}
