// What the other scripts share: the facts, and drawing in a picture's own pixels.
// The files are joined into one module, in the order that page.py lists them.

const $ = (id) => document.getElementById(id);
const facts = JSON.parse($("facts").textContent);
await Promise.all([$("input").decode(), $("original").decode()]);

/** An element. Strings among the children stay text. */
function make(name, properties, ...children) {
  const element = Object.assign(document.createElement(name), properties);
  element.append(...children);
  return element;
}

const corners = ([x, y, width, height]) => [x - width / 2, y - height / 2, x + width / 2, y + height / 2];
const area = ([x1, y1, x2, y2]) => (x2 - x1) * (y2 - y1);
const holds = ([x1, y1, x2, y2], [x, y]) => x1 <= x && x <= x2 && y1 <= y && y <= y2;

/** Candidates are numbered head by head, then by row, column and anchor. */
function locate(candidate) {
  const number = facts.heads.findLastIndex((head) => head.first <= candidate);
  const head = facts.heads[number];
  const slot = (candidate - head.first) % head.mask.length;
  const cell = (candidate - head.first - slot) / head.mask.length;
  const [column, row] = [cell % head.grid[0], Math.floor(cell / head.grid[0])];
  const centre = [(column + 0.5) * head.stride[0], (row + 0.5) * head.stride[1]];
  const [cellBox, anchorBox] = [head.stride, head.anchors[slot]].map((sides) =>
    corners([...centre, ...sides]),
  );
  return { number, head, slot, column, row, cellBox, anchorBox };
}

/** A canvas that shows a picture, and takes boxes in that picture's pixels. */
class Sheet {
  constructor(canvas) {
    this.canvas = canvas;
    this.pen = canvas.getContext("2d");
  }

  start(picture = $("input"), [width, height] = facts.inputSize) {
    const shownWidth = this.canvas.clientWidth || width;
    this.scale = Math.min((shownWidth * devicePixelRatio) / width, 8000 / height);
    this.unit = (this.scale * width) / shownWidth; // canvas pixels in one of the page's
    this.canvas.width = Math.max(1, Math.round(width * this.scale));
    this.canvas.height = Math.max(1, Math.round(height * this.scale));
    this.pen.drawImage(picture, 0, 0, this.canvas.width, this.canvas.height);
  }

  dim(amount) {
    this.pen.fillStyle = `rgb(0 0 0 / ${amount})`;
    this.pen.fillRect(0, 0, this.canvas.width, this.canvas.height);
  }

  fill(box, color) {
    this.pen.fillStyle = color;
    this.pen.fillRect(...this.#rectangle(box));
  }

  outline(box, color, { width = 2, dashed = false } = {}) {
    this.pen.strokeStyle = color;
    this.pen.lineWidth = width * this.unit;
    this.pen.setLineDash(dashed ? [5 * this.unit, 4 * this.unit] : []);
    this.pen.strokeRect(...this.#rectangle(box));
  }

  caption(box, text, color) {
    const { pen, unit } = this;
    pen.font = `${12 * unit}px system-ui, sans-serif`;
    const [x, y] = this.#rectangle(box);
    const [width, height] = [pen.measureText(text).width + 6 * unit, 16 * unit];
    const left = Math.max(0, Math.min(x - unit, this.canvas.width - width));
    const top = Math.max(0, y - height);
    pen.fillStyle = color;
    pen.fillRect(left, top, width, height);
    pen.fillStyle = "#000";
    pen.fillText(text, left + 3 * unit, top + 12 * unit);
  }

  /** Where a mouse event happened, in the picture's pixels. */
  point({ offsetX, offsetY }) {
    return [offsetX, offsetY].map((offset) => (offset * this.unit) / this.scale);
  }

  /** The index of the smallest of the boxes under a mouse event, if there is one. */
  smallestAt(event, boxes) {
    const under = [...boxes.keys()].filter((index) => holds(boxes[index], this.point(event)));
    return under.sort((a, b) => area(boxes[a]) - area(boxes[b]))[0];
  }

  #rectangle([x1, y1, x2, y2]) {
    return [x1, y1, x2 - x1, y2 - y1].map((value) => value * this.scale);
  }
}
