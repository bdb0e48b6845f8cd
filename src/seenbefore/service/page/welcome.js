import { addPile, namesForm, newClassForm } from "./adding.js";
import { dropZone } from "./files.js";
import { h } from "./parts.js";

export function welcomeView() {
  const first = newClassForm();
  const pile = (files) => addPile(files, () => (location.hash = "#inbox"));
  return h("section.stack", { takeFiles: first.takeFiles },
    h("article.card",
      h("h1", "Start with your first class"),
      h("p", "Name a class and give it a few images, about five. Then drop any image here, to see it named or called unknown."),
      first),
    h("div.pair",
      h("article.card", { takeFiles: pile },
        h("h2", "Or start from a pile"),
        h("p.faint", "It sorts unnamed images into likely classes, and you name each group."),
        dropZone("Drop the pile or its folder here, or choose some", pile)),
      h("article.card", h("h2", "Or start from names"), namesForm())));
}
