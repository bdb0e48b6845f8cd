// The one way to change the gallery, and the bar that reports on it and offers Undo.

import { call } from "./api.js";
import { choice } from "./dialogs.js";
import { gallery, live, sync } from "./gallery.js";
import { button, fill, h, sentence } from "./parts.js";

const notices = document.getElementById("notices");
const FADES_AFTER = 7000;
const PROGRESS_EVERY = 700;

// Good news fades. Any other `kind` stays until it is closed, or the next change begins.
export function notify(text, kind = "good", ...extras) {
  const close = h("button.close", { ariaLabel: "Close this message", onclick: () => notice.remove() }, "×");
  const notice = h(`div.notice.${kind}`, h("div.stack", h("p", text), extras), close);
  notices.append(notice);
  if (kind === "good") setTimeout(() => notice.remove(), FADES_AFTER);
  return notice;
}

export function complain(error, retry) {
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

// Runs `work` after earlier changes. It is given a function to say how far it has got, and returns
// a message, or the arguments of `notify`. `then` runs if all went well.
export function change(work, then = () => {}) {
  if (!pending++) notices.replaceChildren();
  undoButton.update();
  return (queue = queue.then(async () => {
    const busy = progressNotice();
    try {
      const outcome = [await work(busy.step)].flat();
      await sync();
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

// What this tab did needs no question before it is taken back.
const own = new Set(JSON.parse(sessionStorage.getItem("changes")));

// Makes the request, and notes the change that it led to.
export async function send(...request) {
  const last = async () => (await call("GET", "status")).undo?.path;
  const before = await last();
  const answer = await call(...request);
  const after = await last();
  if (after !== before) sessionStorage.setItem("changes", JSON.stringify([...own.add(after)]));
  return answer;
}

export const said = (...request) => async () => (await send(...request)).message;

export async function undo() {
  const last = gallery.undo;
  if (!last || pending) return;
  const warning = h("p", `The last change was: ${last.description}. It was not made in this tab. There is no redo: images that it added leave the gallery.`);
  if (!own.has(last.path) && !(await choice("Take it back?", warning, ["Take it back", true, ".danger"]))) return;
  await change(async () => (await call("POST", last.path)).message, () => document.querySelector("main > *").afterUndo?.());
}

const undoButton = live(button("", undo, ".undo"), () => {
  Object.assign(undoButton, { hidden: !gallery.undo, ariaDisabled: pending > 0 });
  fill(undoButton, `Undo: ${gallery.undo?.description}`);
});
Object.assign(undoButton, { hidden: true, title: "Ctrl+Z, outside a text field" });
notices.after(undoButton);
