// One box, from its logits to image pixels. The results are the detector's own, not recomputed.

const fixed = (value, decimals = 3) => value.toFixed(decimals).replace("-", "−");
const pixels = (value) => fixed(value, 1);
const listed = (box) => `(${box.map(pixels).join(", ")})`;
const nameOf = (box) => `${facts.names[box.classId]} ${box.score.toFixed(2)}`;

function centreFormula(box, { head, column, row }, axis) {
  const [name, cellName, cell] = axis ? ["y", "row", row] : ["x", "column", column];
  const scale = head.scaleXY;
  const offset = (term) => (scale === 1 ? term : `${scale} × ${term} − ${fixed((scale - 1) / 2)}`);
  return (
    `${name} = (${cellName} + ${offset(`σ(t${name})`)}) × stride = ` +
    `(${cell} + ${offset(fixed(box.sigmoids[axis]))}) × ${head.stride[axis]} = ` +
    pixels(box.centred[axis])
  );
}

function sideFormula(box, { head, slot }, axis) {
  const name = "wh"[axis];
  const [rule, numbers] = head.newCoords
    ? [`4 × σ(t${name})²`, `4 × ${fixed(box.sigmoids[2 + axis])}²`]
    : [`exp(t${name})`, `exp(${fixed(box.logits[2 + axis])})`];
  const result = pixels(box.centred[2 + axis]);
  return `${name} = anchor × ${rule} = ${head.anchors[slot][axis]} × ${numbers} = ${result}`;
}

function scoreFormulas(box, { head }) {
  const [objectness, probability] = [fixed(box.sigmoids[4]), fixed(box.classProbability)];
  const squash = head.softmax ? "softmax over the classes " : "σ";
  return [
    `objectness = σ(${fixed(box.logits[4])}) = ${objectness}`,
    `class = ${squash}(${fixed(box.classLogit)}) = ${probability}`,
    `score = ${objectness} × ${probability} = ${fixed(box.score)}`,
  ];
}

function imageFormulas(box) {
  const edges = ["x1", "y1", "x2", "y2"].map((name, side) => {
    const axis = side % 2;
    const [start, end] = [facts.imageInInput[axis], facts.imageInInput[2 + axis]];
    const [middle, extent] = [box.centred[axis], box.centred[2 + axis]].map(pixels);
    const padding = start ? ` − ${pixels(start)}` : "";
    const scale = `${facts.imageSize[axis]} / ${Number((end - start).toFixed(1))}`;
    const edge = `${middle} ${side < 2 ? "−" : "+"} ${extent} / 2${padding}`;
    return `${name} = (${edge}) × ${scale} = ${pixels(box.unclipped[side])}`;
  });
  return [...edges, `clipped to the image: ${listed(box.inImage)}`];
}

/** The elements that describe a box, up to its fate. */
function derivation(box) {
  const at = locate(box.candidate);
  const step = (title, formulas) => [
    make("h4", {}, title),
    ...formulas.map((formula) => make("p", { className: "formula" }, formula)),
  ];
  const raw = ["tx", "ty", "tw", "th"].map((name, index) => `${name} = ${fixed(box.logits[index])}`);
  const place =
    `Head ${at.number} (${at.head.grid.join("×")}), cell (${at.column}, ${at.row}), ` +
    `anchor ${at.head.mask[at.slot]} (${at.head.anchors[at.slot].join("×")}), drawn in white.`;
  return [
    make("h3", {}, nameOf(box)),
    make("p", {}, place),
    ...step("Raw outputs", [raw.join(", ")]),
    ...step("Box, in input pixels", [
      ...[0, 1].map((axis) => centreFormula(box, at, axis)),
      ...[0, 1].map((axis) => sideFormula(box, at, axis)),
    ]),
    ...step("Score", scoreFormulas(box, at)),
    ...step("Corners, in image pixels", imageFormulas(box)),
  ];
}
