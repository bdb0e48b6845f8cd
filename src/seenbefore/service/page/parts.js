// Building blocks. Text only ever becomes a text node, so no name can become markup.

const present = (children) => children.flat(2).filter((child) => child || child === 0);

export function h(kind, ...rest) {
  const [tag, ...classes] = kind.split(".");
  const element = document.createElement(tag);
  element.classList.add(...classes);
  if (rest[0]?.constructor === Object) Object.assign(element, rest.shift());
  element.append(...present(rest));
  return element;
}

// Replaces the children. One that stays keeps the focus.
export function fill(element, ...children) {
  const focused = document.activeElement;
  element.replaceChildren(...present(children));
  if (element.contains(focused)) focused.focus({ preventScroll: true });
  return element;
}

export const count = (n, noun) => `${n.toLocaleString("en")} ${noun}${n === 1 ? "" : /[sx]$/.test(noun) ? "es" : "s"}`;
export const percent = (share) => (share >= 0.995 ? "over 99%" : `${Math.round(100 * share)}%`);
export const sentence = (text) => text[0].toUpperCase() + text.slice(1) + (/[.?]$/.test(text) ? "" : ".");
export const listing = (names, most = 3) => names.slice(0, most).join(", ") + (names.length > most ? ` and ${names.length - most} more` : "");
export const isTyping = ({ target }) => target.matches("textarea, input:not([type=checkbox], [type=file], [type=range])");
export const redrawView = () => dispatchEvent(new Event("redraw"));

// A second click or Enter does nothing while the work of the first goes on.
export function oneAtATime(work) {
  let running = false;
  return async (...given) => {
    if (running) return;
    running = true;
    try {
      await work(...given);
    } finally {
      running = false;
    }
  };
}

// The second half of a double click could hit whatever the first has put there.
export function button(text, work, kind = "") {
  const run = oneAtATime(work);
  return h(`button${kind}`, { type: "button", onclick: ({ detail }) => detail > 1 || run() }, text);
}

export function inlineForm(field, text, submit, kind = "") {
  const run = oneAtATime(submit);
  const onsubmit = (event) => {
    event.preventDefault();
    run(field.value.normalize().trim().replace(/\s+/g, " "));
  };
  return h("form.row", { onsubmit }, field, h(`button${kind}`, text));
}

export const failure = (error, retry) =>
  h("div.row", { role: "alert" }, h("p.unknown", sentence(error.message)), error.passing && button("Try again", retry));

// Fills an element with what `load` gives, or with why it failed. The latest call wins.
export async function loadInto(element, load) {
  const turn = (element.turn = Symbol());
  const content = await load().catch((error) => failure(error, () => loadInto(element, load)));
  if (turn === element.turn) fill(element, content);
}

export function whenSeen(element, work) {
  const observer = new IntersectionObserver((entries) => {
    if (!entries.some((entry) => entry.isIntersecting)) return;
    observer.disconnect();
    work();
  }, { rootMargin: "300px" });
  observer.observe(element);
  return element;
}

const SCREENFUL = 60;

// A container whose `show` draws a list a screenful at a time. Items that stay keep their
// elements, so that neither the scroll nor the focus moves.
export function lazyList(kind, draw) {
  const container = h(kind);
  let drawn = new Map();
  let latest;
  container.show = (items, most = Math.max(SCREENFUL, drawn.size)) => {
    latest = items;
    drawn = new Map(items.slice(0, most).map((item) => {
      const key = JSON.stringify(item);
      return [key, drawn.get(key) ?? draw(item)];
    }));
    fill(container, [...drawn.values()]);
    if (most < items.length) whenSeen(container.lastChild, () => latest === items && container.show(items, most + SCREENFUL));
  };
  return container;
}
