// The card for one image, or one box of a scene: its answer, why, and the means to correct it.

import { addFiles, assigning } from "./adding.js";
import { call, form, query } from "./api.js";
import { change } from "./changes.js";
import { pathOf } from "./files.js";
import { gallery, live, sync } from "./gallery.js";
import { existingClass, meantClass, nameField } from "./names.js";
import { button, fill, h, inlineForm, loadInto, percent, whenSeen } from "./parts.js";
import { exampleFigure, figure, showBlob } from "./pictures.js";

export const TOP = 3;

export const classify = (file, box) => call("POST", `classify${query({ top: TOP, box })}`, form({ file }));

// With `keep`, a doubtful image goes into the inbox, unless it would push another out. `item` is its
// id there, if it has one already.
export async function answerContent({ file, box, answer, keep, item }) {
  const parts = [heading(answer), h("p.faint", facts(answer))];
  if (!gallery.may_change) return [...parts, !box && ownPicture(file)];
  const image = { file, box, item };
  await findExample(image);
  if (keep && gallery.room && !image.example && (!answer.label || answer.unsure)) {
    [image.item] = (await upload("inbox", image)).items;
    await sync();
  }
  const lookAgain = () => loadInto(content, async () => answerContent({ ...image, answer: await classify(file, box) }));
  const content = h("div.stack", parts, reasons(file, box), corrections(image, answer, lookAgain));
  return content;
}

const upload = (path, { file, box }) => call("POST", `${path}${query({ box })}`, form({ files: file }));

async function findExample(image) {
  const [example] = await upload("examples/match", image);
  if (example) gallery.watched.set(example.id, example);
  image.example = example?.id;
}

// Where the image stands now, whatever has happened since its answer, and the buttons to change that.
function corrections(image, answer, lookAgain) {
  const [answered, standing, choices] = [gallery.state, h("div.row"), h("span.row")];
  const waits = () => gallery.waiting.has(image.item);
  const recheck = () => findExample(image).then(draw, () => {});
  let taught, drawn;
  const teach = (target) => {
    if (!target) return;
    taught = target.label;
    return waits() ? change(assigning([image.item], target), recheck) : addFiles([image.file], { ...target, move: true, box: image.box }, recheck);
  };
  const draw = () => {
    const held = gallery.watched.get(image.example);
    const labels = [answer.nearest, ...answer.runners_up.map(({ label }) => label)].filter((label) => gallery.names.has(label) && label !== held?.label);
    const now = JSON.stringify([held, labels, waits(), gallery.state === answered]);
    if (now === drawn) return; // a button that is drawn anew would lose the focus
    drawn = now;
    const verb = (label) => (held ? "Move to" : label === answer.label ? "Right: add to" : "It is");
    fill(choices, labels.map((label) => button(`${verb(label)} ${label}`, () => teach(existingClass(label)))));
    fill(standing,
      held && h("p.known", held.label === taught ? `Added to ${taught}.` : `This is an example of ${held.label ?? "no class"} already.`),
      waits() && h("p.faint", "Kept in the inbox."),
      gallery.state !== answered && [h("p.faint", "The gallery has changed since this answer."), button("Look again", lookAgain)]);
  };
  draw();
  let waited = waits();
  live(standing, () => {
    if (waited && !waits()) recheck(); // it may have been named in the inbox
    waited = waits();
    draw();
  });
  const other = inlineForm(nameField("Another class, or a new one"), "Add", async (typed) => teach(await meantClass(typed)));
  return [standing, h("div.row", choices, other)];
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
