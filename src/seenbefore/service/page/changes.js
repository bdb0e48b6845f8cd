// The one way to change the gallery, and the bar that reports on it and offers Undo.

import { call } from "./api.js";
import { choice, clearNotices } from "./dialogs.js";
import { gallery, live, sync } from "./gallery.js";
import { button, count, fill, h, sentence } from "./parts.js";

const notices = document.getElementById("notices");
const FADES_AFTER = 7000;
const PROGRESS_EVERY = 700;
const KEPT_CHANGES = 20; // as by the gallery

// Good news fades. Any other `kind` stays until it is closed, or the next change begins.
export function notify(text, kind = "good", ...extras) {
  const close = h("button.close", { ariaLabel: "Close this message", onclick: () => notice.remove() }, "×");
  const notice = h(`div.notice.${kind}`, h("div.stack", h("p", text), extras), close);
  notices.append(notice);
  if (kind === "good") setTimeout(() => notice.remove(), FADES_AFTER);
  return notice;
}

function complain(error, retry) {
  const again = () => {
    notice.remove();
    return retry();
  };
  const notice = notify(sentence(error.message), "error", error.passing && retry && button("Try again", again));
}

// A question that the server is asked before a change; resolves to null if that fails.
export const asking = (question, retry) => question.catch((error) => {
  complain(error, retry);
  return sync().then(() => null, () => null);
});

let queue = Promise.resolve();
let pending = 0;
let made = []; // by the change that is running

// Runs `work` after earlier changes. It is given a function to say how far it has got, and returns
// a message, or the arguments of `notify`. `then` runs if all went well.
export function change(work, then = () => {}) {
  if (!pending++) clearNotices();
  undoButton.update();
  return (queue = queue.then(async () => {
    const busy = progressNotice();
    made = [];
    try {
      const outcome = [await work(busy.step)].flat();
      await sync().catch(() => {});
      notify(...outcome);
      then();
    } catch (error) {
      await sync().catch(() => {});
      complain(error, () => change(work, then));
    } finally {
      busy.end();
      pending--;
      undoButton.update();
    }
  }));
}

function progressNotice() {
  const [step, stage, bar] = [h("span", "Working…"), h("small"), h("progress")];
  const notice = notices.appendChild(h("div.notice.busy", h("div.stack", h("p", step, " ", stage), bar)));
  const timer = setInterval(async () => {
    const now = await call("GET", "progress").catch(() => null);
    stage.textContent = now ? `${now.name}${now.total ? `: ${Math.floor((100 * now.done) / now.total)}%` : ""}` : "";
  }, PROGRESS_EVERY);
  return {
    step(text, share) {
      step.textContent = text;
      if (share) bar.value = share;
    },
    end() {
      clearInterval(timer);
      notice.remove();
    },
  };
}

// What this tab did needs no question before it is taken back. Each change is known by the path that
// undoes it, and leads to all that were made by the same action, the latest first.
const own = new Map(JSON.parse(sessionStorage.getItem("changes")));

// Makes a request within a `change`, and notes how to undo it.
export async function send(...request) {
  const last = () => call("GET", "status").then(({ undo }) => undo?.path);
  const before = await last();
  const answer = await call(...request);
  const after = await last().catch(() => before);
  if (after !== before) {
    made = [after, ...made].slice(0, KEPT_CHANGES);
    sessionStorage.setItem("changes", JSON.stringify([...own.set(after, made)].slice(-2 * KEPT_CHANGES)));
  }
  return answer;
}

export const said = (...request) => async () => (await send(...request)).message;

function lastAction() {
  const { description, path } = gallery.undo;
  const paths = own.get(path) ?? [path];
  return { paths, description: paths.length > 1 ? `${description}, and the ${count(paths.length - 1, "part")} sent before` : description };
}

export async function undo() {
  if (!gallery.undo || pending) return;
  const { paths, description } = lastAction();
  const warning = h("p", `The last change was: ${description}. It was not made in this tab. There is no redo, and images that it added leave the gallery.`);
  if (!own.has(paths[0]) && !(await choice("Take it back?", warning, ["Take it back", true, ".danger"]))) return;
  const left = [...paths];
  await change(async () => {
    for (; left.length; left.shift()) await call("POST", left[0]);
    return `Took back: ${description}.`;
  }, () => document.querySelector("main > *").afterUndo?.());
}

const undoButton = live(button("", undo, ".undo"), () => {
  Object.assign(undoButton, { hidden: !gallery.undo, ariaDisabled: pending > 0 });
  if (gallery.undo) fill(undoButton, `Undo: ${lastAction().description}`);
});
Object.assign(undoButton, { hidden: true, title: "Ctrl+Z, outside a text field" });
notices.after(undoButton);
