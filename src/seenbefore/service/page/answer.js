// The card for one image, or one box of a scene: its answer, why, and the means to correct it.

import { addFiles, outcome } from "./adding.js";
import { call, form, query } from "./api.js";
import { change, send } from "./changes.js";
import { pathOf } from "./files.js";
import { gallery, live, sync } from "./gallery.js";
import { existingClass, meantClass, nameField } from "./names.js";
import { button, fill, h, inlineForm, loadInto, percent, whenSeen } from "./parts.js";
import { exampleFigure, figure, showBlob } from "./pictures.js";

export const TOP = 3;

export const classify = (file, box) => call("POST", `classify${query({ top: TOP, box })}`, form({ file }));

// With `keep`, a doubtful image goes into the inbox.
export async function answerContent({ file, box, answer, keep }) {
  const parts = [heading(answer), h("p.faint", facts(answer))];
  if (!gallery.may_change) return [...parts, !box && ownPicture(file)];
  const upload = (path) => call("POST", `${path}${query({ box })}`, form({ files: file }));
  const match = async () => {
    const [example] = await upload("examples/match");
    if (example) gallery.watched.set(example.id, example);
    return example?.id;
  };
  let example = await match();
  const [item] = keep && !example && (!answer.label || answer.unsure) ? (await upload("inbox")).items : [];
  await sync();

  const answered = gallery.state;
  const [standing, choices] = [h("div.row"), h("span.row")];
  let [taught, waits] = [false, gallery.waiting.has(item)];
  const rematch = () => match().then((id) => {
    example = id;
    draw();
  }, () => {});
  const teach = (target) => {
    if (!target) return;
    const then = () => {
      taught = true;
      rematch();
    };
    if (!gallery.waiting.has(item)) return addFiles([file], { ...target, move: true, box }, then);
    const assign = () => send("POST", `inbox/assign${query({ existing: target.existing })}`, { items: [item], label: target.label, move: true });
    return change(async () => outcome([await assign()], target.label), then);
  };
  const lookAgain = () => loadInto(content, async () => answerContent({ file, box, answer: await classify(file, box) }));
  let drawn;
  const draw = () => {
    const held = gallery.watched.get(example);
    const labels = [answer.nearest, ...answer.runners_up.map(({ label }) => label)].filter((label) => gallery.names.has(label) && label !== held?.label);
    if (drawn === (drawn = JSON.stringify([held, labels, taught, waits, gallery.state === answered]))) return;
    const verb = (label) => (held ? "Move to" : label === answer.label ? "Right: add to" : "It is");
    fill(choices, labels.map((label) => button(`${verb(label)} ${label}`, () => teach(existingClass(label)))));
    fill(standing,
      held && h("p.known", taught ? `Added to ${held.label ?? "no class"}.` : `This is an example of ${held.label ?? "no class"} already.`),
      waits && h("p.faint", "Kept in the inbox."),
      gallery.state !== answered && [h("p.faint", "The gallery has changed since this answer."), button("Look again", lookAgain)]);
  };
  const other = inlineForm(nameField("Another class, or a new one"), "Add", async (typed) => teach(await meantClass(typed)));
  const content = h("div.stack", parts, reasons(file, box), standing, h("div.row", choices, other));
  draw();
  live(standing, () => {
    if (waits !== (waits = gallery.waiting.has(item))) rematch(); // it may have been named in the inbox
    draw();
  });
  return content;
}

const heading = ({ label, provisional, unsure }) =>
  h(label ? "h2.known" : "h2.unknown", label ?? "Unknown", provisional && h("span.tag", "provisional"), unsure && h("span.tag", "unsure"));

function facts({ label, nearest, probability, score, threshold, group, group_confidence, worn }) {
  return [
    probability !== null && `chance that this is right: ${percent(probability)}`,
    !label && `nearest to ${nearest}`,
    `score ${score.toFixed(2)}, threshold ${threshold.toFixed(2)}`,
    group && (label ? `group ${group}` : `likely of the group ${group} (${percent(group_confidence)})`),
    worn && "judged as a poorer picture than the examples",
  ].filter(Boolean).join(" · ");
}

function ownPicture(file) {
  const image = showBlob(h("img", { alt: "", onerror: () => image.remove() }), file);
  return h("div.pictures", figure(image, pathOf(file)));
}

// Heat maps take far longer than answers, so they are made only for cards that come into view.
function reasons(file, box) {
  const element = h("div.reasons", h("p.faint", `Working out why, for ${pathOf(file)}…`));
  return whenSeen(element, () => loadInto(element, async () => {
    const { image, maps, examples, note } = await call("POST", `explain${query({ box })}`, form({ file }));
    const picture = (src, alt, caption) => figure(h("img", { src, alt, draggable: false }), caption);
    return [
      h("div.pictures", picture(image, "", pathOf(file)), maps.map((map) => picture(map.image, "Heat map", map.title))),
      note && h("p.faint", note),
      examples.length > 0 && [h("h3", "Nearest examples"), h("div.tiles", examples.map(exampleFigure))],
    ];
  }));
}
