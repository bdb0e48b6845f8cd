// Boxes on a picture, to draw, move, resize and remove by pointer or keyboard. The edges of each are
// left, top, right and bottom, in fractions.

import { fill, h } from "./parts.js";

const SMALLEST = 0.01;
const STEP = 0.01;
const ARROWS = { ArrowLeft: [-STEP, 0], ArrowRight: [STEP, 0], ArrowUp: [0, -STEP], ArrowDown: [0, STEP] };
const clamp = (value, low = 0, high = 1) => Math.min(high, Math.max(low, value));

function moved([left, top, right, bottom], across, down) {
  const [x, y] = [clamp(across, -left, 1 - right), clamp(down, -top, 1 - bottom)];
  return [left + x, top + y, right + x, bottom + y].map((edge) => clamp(edge));
}

const resized = ([left, top, right, bottom], across, down) =>
  [left, top, clamp(right + across, left + SMALLEST), clamp(bottom + down, top + SMALLEST)];

const spanned = ([x, y], across, down) => {
  const [u, v] = [clamp(x + across), clamp(y + down)];
  return [Math.min(x, u), Math.min(y, v), Math.max(x, u), Math.max(y, v)];
};

// Without `onEdit` they are only shown. It is given a box that is new, has changed or has gone.
export function boxedPicture(picture, onEdit) {
  const frame = h(onEdit ? "div.scene.editable" : "div.scene", picture);
  const place = (box, edges) => {
    const [left, top, right, bottom] = (box.edges = edges);
    box.style.inset = [top, 1 - right, 1 - bottom, left].map((share) => `${100 * share}%`).join(" ");
  };
  const remove = (box) => {
    box.remove();
    onEdit(box);
  };
  frame.boxes = () => [...frame.querySelectorAll(".box")];
  frame.add = (edges) => {
    const caption = h("span");
    const box = frame.appendChild(h("div.box", caption));
    box.name = (label) => {
      box.className = `box ${label ? "known" : "unknown"}`;
      fill(caption, label ?? "Unknown");
    };
    place(box, edges);
    if (!onEdit) return box;
    let before;
    const onkeydown = (event) => {
      if (event.key === "Delete") return remove(box);
      if (!ARROWS[event.key]) return;
      event.preventDefault();
      before ??= box.edges;
      place(box, (event.shiftKey ? resized : moved)(box.edges, ...ARROWS[event.key]));
    };
    const onkeyup = () => {
      if (before) onEdit(box);
      before = null;
    };
    Object.assign(box, { tabIndex: 0, role: "group", ariaLabel: "Box: arrows move it, with Shift they resize it, Delete removes it", onkeydown, onkeyup });
    box.append(h("div.handle"), h("button.close", { ariaLabel: "Remove this box", tabIndex: -1, onclick: () => remove(box) }, "×"));
    return box;
  };

  frame.onpointerdown = (start) => {
    if (!onEdit || start.button || start.target.closest("button")) return;
    const { x, y, width, height } = frame.getBoundingClientRect();
    const point = [(start.clientX - x) / width, (start.clientY - y) / height];
    const held = start.target.closest(".box");
    const [box, from] = held ? [held, held.edges] : [frame.add(spanned(point, 0, 0)), point];
    const drag = !held ? spanned : start.target.matches(".handle") ? resized : moved;
    frame.setPointerCapture(start.pointerId);
    frame.onpointermove = ({ clientX, clientY }) => place(box, drag(from, (clientX - start.clientX) / width, (clientY - start.clientY) / height));
    frame.onpointerup = frame.onpointercancel = ({ type }) => {
      frame.onpointermove = frame.onpointerup = frame.onpointercancel = null;
      const [left, top, right, bottom] = box.edges;
      if (!held && (type === "pointercancel" || Math.min(right - left, bottom - top) < SMALLEST)) box.remove();
      else if (String(box.edges) !== String(from)) onEdit(box);
    };
  };
  return frame;
}
