// Erasing is final, so the server first says what would go, and then erases only that.

import { call, unless } from "./api.js";
import { asking, change } from "./changes.js";
import { choice } from "./dialogs.js";
import { count, h, listing } from "./parts.js";
import { exampleFigure } from "./pictures.js";

// The selection is a `label`, some `examples`, or all that are `unknown`.
export async function erase(selection, changed = false) {
  const removal = await asking(call("POST", "removals/preview", selection), () => erase(selection));
  if (!removal) return;
  const { examples, first, classes, descriptions, scenes, changes, state } = removal;
  const what = selection.label ? `${selection.label} and its ${count(examples, "example")}` : selection.unknown ? `${count(examples, "image")} of no class` : count(examples, "example");
  const consequences = [
    !selection.label && classes.length && `Nothing will be left of the class ${listing(classes)}, so it goes too.`,
    descriptions.length && `Its description goes too: “${listing(descriptions)}”.`,
    scenes && "Scenes that they were cut from are no longer kept for the finder.",
    changes ? `This cannot be undone, and nor can the ${changes === 1 ? "change" : count(changes, "change")} before it.` : "This cannot be undone.",
  ];
  const content = h("div.stack",
    changed && h("p.unknown", "The gallery changed while you were asked, so nothing was erased. This is how it stands now."),
    h("div.tiles", first.map(exampleFigure)),
    examples > first.length && h("p.faint", `And ${examples - first.length} more.`),
    consequences.filter(Boolean).map((text) => h("p", text)));
  if (!(await choice(`Erase ${what}?`, content, ["Erase", true, ".danger"]))) return;
  let done;
  await change(async () => {
    done = await call("POST", "removals", { ...selection, confirmed: state }).catch(unless(409));
    return done ? `Erased ${what}.` : ["Nothing was erased.", "warning"];
  }, () => done || erase(selection, true));
}
