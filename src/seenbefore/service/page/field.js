// Field images: unlabelled ones from the place of use, which set the threshold.

import { call, form, query } from "./api.js";
import { change } from "./changes.js";
import { choice } from "./dialogs.js";
import { MOST_BYTES } from "./files.js";
import { count, h, percent } from "./parts.js";

export const FIELD_IMAGES = "Field images are a fair sample, 20 or more, of what your camera really sees. They need no names and are not kept. They set the threshold and correct the forecast.";
const MOST_SENT = 300;

export async function useAsField(files, find) {
  const text = h("div.stack", h("p", FIELD_IMAGES), h("p", "They replace any earlier ones. Undo does not cover this, but you can forget them under Quality."));
  if (!(await choice(`Use ${count(files.length, find ? "scene" : "image")} as field images?`, text, ["Use them", true, ".main"]))) return;
  await change(async (step) => {
    const { expected, advice } = await call("PUT", `field${query({ find })}`, form({ files: await sample(files, step) }));
    const news = `Measured on ${count(expected.field_images, "field image")}: expect ${percent(expected.known_accepted)} of known images accepted, and ${percent(expected.unknown_rejected)} of unknown ones rejected.`;
    return [[news, ...advice].join(" "), "warning"];
  });
}

// They must fit into one request, so the server shrinks large ones first.
async function sample(files, step) {
  const size = Math.min(files.length, MOST_SENT);
  const chosen = Array.from({ length: size }, (_, place) => files[Math.floor((place * files.length) / size)]);
  for (const [place, file] of chosen.entries()) {
    step(`Reading image ${place + 1} of ${size}.`, place / size);
    if (file.size <= MOST_BYTES / size) continue;
    // One that cannot be read goes as an empty file, and is named in the answer.
    const shrunk = await call("POST", "preview", form({ file })).catch((error) => (error.passing ? Promise.reject(error) : ""));
    chosen[place] = new File([shrunk], file.name);
  }
  step("Measuring.");
  const share = MOST_BYTES / chosen.reduce((bytes, file) => bytes + file.size, 0);
  let room = 0;
  return chosen.filter((file) => (room += share * file.size) >= file.size && (room -= file.size) >= 0);
}
