// The card for a whole scene: its boxes, an answer for each, and teaching the finder.

import { answerContent, classify, TOP } from "./answer.js";
import { call, form, query } from "./api.js";
import { boxedPicture } from "./boxes.js";
import { change, send } from "./changes.js";
import { inParts, MOST_BYTES, pathOf } from "./files.js";
import { gallery, live, updateLive } from "./gallery.js";
import { button, count, fill, h, loadInto } from "./parts.js";
import { showBlob } from "./pictures.js";

const HELP = "Drag on the picture to draw a box; drag a box or its corner to fix it. To teach the finder, box every subject and nothing else, in about 20 scenes.";

export const lessons = new Map(); // each scene that is ticked for teaching, and its boxed picture

addEventListener("beforeunload", (event) => lessons.size && event.preventDefault());

export async function sceneContent(file) {
  if (file.size > MOST_BYTES) throw new Error(`${pathOf(file)} is over ${MOST_BYTES / 1e6} MB`);
  const rows = gallery.can_find ? await call("POST", `classify${query({ find: true, top: TOP })}`, form({ file })) : [];
  const found = rows.filter(({ box }) => box);
  const picture = showBlob(h("img", { alt: pathOf(file) }), gallery.may_change ? await call("POST", "preview", form({ file })) : file);
  const [title, cards] = [h("h2"), h("div.stack")];
  const entitle = () => {
    const { length } = frame.boxes();
    fill(title, length ? `${count(length, "subject")} in ${pathOf(file)}` : gallery.can_find ? `Nothing found in ${pathOf(file)}` : `Draw a box around each subject in ${pathOf(file)}`);
  };
  const answerBox = (box, given) => {
    const card = h("article.card", h("p.faint", "Looking closer…"));
    if (box.card) box.card.replaceWith(card);
    else cards.append(card);
    box.card = card;
    return loadInto(card, async () => {
      const answer = given ?? (await classify(file, box.edges));
      if (box.card === card) box.name(answer.label);
      return answerContent({ file, box: box.edges, answer, keep: Boolean(given) });
    });
  };
  const tick = (wanted) => {
    if (wanted) lessons.set(file, frame);
    else lessons.delete(file);
    updateLive();
  };
  const onEdit = (box) => {
    if (box.parentNode) answerBox(box);
    else box.card.remove();
    entitle();
    tick(true);
  };
  const frame = boxedPicture(picture, gallery.may_change && onEdit);
  for (const answer of found) await answerBox(frame.add(answer.box), answer);
  entitle();
  if (!gallery.may_change) return [title, frame, cards];

  const addBox = () => {
    const box = frame.add([0.35, 0.35, 0.65, 0.65]);
    onEdit(box);
    box.focus();
  };
  const right = h("input", { type: "checkbox", onchange: () => tick(right.checked) });
  const teacher = Object.assign(button("", teach, ".main"), { hidden: true });
  const tools = live(h("div.row", button("Add a box", addBox), h("label.row", right, "These boxes are right"), teacher), () => {
    right.checked = lessons.has(file);
    Object.assign(teacher, { hidden: !right.checked, textContent: `Teach the finder ${count(lessons.size, "scene")}` });
  });
  return [title, frame, h("p.faint", HELP), tools, cards];
}

function teach() {
  const boxes = new Map([...lessons].map(([file, frame]) => [file, frame.boxes().map(({ edges }) => edges)]));
  // Those with boxes first, as empty scenes alone cannot start a finder.
  const files = [...boxes.keys()].sort((a, b) => boxes.get(b).length - boxes.get(a).length);
  return change(async (step) => {
    const { answers } = await inParts(files, step, (part) =>
      send("POST", "scenes", form({ files: part, boxes: JSON.stringify(part.map((file) => boxes.get(file))) })));
    for (const file of files) lessons.delete(file);
    return `The gallery now keeps ${count(answers.at(-1).scenes, "scene")} to find subjects by.`;
  });
}
