// The funnel: the boxes at each stage, for the sliders' thresholds. Boxes are known by their rows.

const [KEPT, UNWANTED, PAST_LIMIT] = [-1, -2, -3]; // any other fate is the suppressor's row
const MAX_LISTED = 60;

const view = new Sheet($("view"));
const state = {
  conf: Math.max(facts.conf, facts.lowestConf),
  step: facts.iouSteps.indexOf(facts.iou),
  stage: "image",
  chosen: facts.boxes.length ? 0 : undefined,
};

const fateOf = (row) => facts.fates[state.step][row];
const overlapOf = (row) => facts.overlaps[state.step][row].toFixed(2);
const colorOf = (row) => `rgb(${facts.colors[facts.boxes[row].classId].join(" ")})`;
const placed = (row) => facts.boxes[row][state.stage === "image" ? "inImage" : "inInput"];
// The detector compares in float32.
const passes = (row) => facts.boxes[row].score > Math.fround(state.conf);

function rowsAt(stage) {
  const rows = [...facts.boxes.keys()];
  if (stage === "all") return rows;
  return rows.filter((row) => passes(row) && (stage === "above" || fateOf(row) === KEPT));
}

const victimsOf = (row) => rowsAt("above").filter((other) => fateOf(other) === row);

function choose(row) {
  state.chosen = row ?? state.chosen;
  showFunnel();
}

function boxButton(row, suffix = "") {
  const properties = { onclick: () => choose(row), ariaPressed: String(row === state.chosen) };
  return make("button", properties, nameOf(facts.boxes[row]) + suffix);
}

function drawCandidates() {
  view.dim(0.55);
  facts.objectness.forEach((objectness, candidate) => {
    const box = corners(facts.candidates.slice(4 * candidate, 4 * candidate + 4));
    view.outline(box, `rgb(255 235 160 / ${0.04 + 0.9 * objectness})`, { width: 0.6 });
  });
}

function drawBoxes(rows) {
  for (const row of rows.toReversed()) {
    view.outline(placed(row), colorOf(row), { width: fateOf(row) === KEPT ? 2 : 1 });
  }
  for (const row of rows.filter((one) => fateOf(one) === KEPT).slice(0, MAX_LISTED).reverse()) {
    view.caption(placed(row), nameOf(facts.boxes[row]), colorOf(row));
  }
}

function drawChosen(row) {
  const [left, top, right, bottom] = facts.imageInInput;
  const toImage = (value, side) =>
    side % 2
      ? ((value - top) * facts.imageSize[1]) / (bottom - top)
      : ((value - left) * facts.imageSize[0]) / (right - left);
  const inView = (box) => (state.stage === "image" ? box.map(toImage) : box);
  const { cellBox, anchorBox } = locate(facts.boxes[row].candidate);
  view.fill(inView(cellBox), "#fffa");
  view.outline(inView(anchorBox), "#fff", { width: 1.5, dashed: true });
  for (const victim of victimsOf(row)) {
    view.outline(placed(victim), colorOf(victim), { width: 1, dashed: true });
  }
  view.outline(placed(row), colorOf(row), { width: 4 });
}

function fateParts(row) {
  const measure = facts.nmsBeta === null ? "IoU" : "IoU less Darknet's distance term";
  const say = (...parts) => make("p", {}, ...parts);
  const fate = fateOf(row);
  if (!passes(row)) return [say("Dropped: its score is not above the threshold.")];
  if (fate === UNWANTED) return [say("Dropped: outside the image, or not among --classes.")];
  if (fate === PAST_LIMIT) return [say("Dropped: past the limit of --max-detections.")];
  if (fate !== KEPT) {
    return [say("Suppressed by ", boxButton(fate), `. Their overlap (${measure}) is ${overlapOf(row)}.`)];
  }
  const victims = victimsOf(row).map((other) => boxButton(other, `, overlap ${overlapOf(other)}`));
  const sentence = `Kept. It suppressed ${victims.length}, drawn dashed. Overlap is ${measure}.`;
  return [say(victims.length ? sentence : "Kept. It suppressed no box."), make("nav", {}, ...victims)];
}

function showFunnel() {
  const { stage, chosen } = state;
  $("conf-value").value = Number(state.conf.toPrecision(3));
  $("iou-value").value = facts.iouSteps[state.step];
  for (const button of $("stages").children) {
    const own = button.dataset.stage;
    const count = own === "all" ? facts.objectness.length : rowsAt(own).length;
    button.firstChild.textContent = count.toLocaleString("en");
    button.ariaPressed = String(own === stage);
  }
  const rows = rowsAt(stage);
  if (stage === "image") view.start($("original"), facts.imageSize);
  else view.start();
  if (stage === "all") drawCandidates();
  else drawBoxes(rows);
  $("box-list").replaceChildren(...rows.slice(0, MAX_LISTED).map((row) => boxButton(row)));
  if (chosen === undefined) {
    $("inspector").textContent = `No box scores above ${facts.lowestConf}.`;
    return;
  }
  if (rows.includes(chosen) || passes(chosen)) drawChosen(chosen);
  const fate = [make("h4", {}, "Fate"), ...fateParts(chosen)];
  $("inspector").replaceChildren(...derivation(facts.boxes[chosen]), ...fate);
}

$("conf").value = state.conf;
$("conf").oninput = () => {
  state.conf = Math.max(facts.lowestConf, Number($("conf").valueAsNumber.toFixed(2)));
  showFunnel();
};
Object.assign($("iou"), { max: facts.iouSteps.length - 1, value: state.step });
$("iou").oninput = () => {
  state.step = $("iou").valueAsNumber;
  showFunnel();
};
for (const button of $("stages").children) {
  button.onclick = () => {
    state.stage = button.dataset.stage;
    showFunnel();
  };
}
$("view").onclick = (event) => {
  const rows = rowsAt(state.stage);
  choose(rows[view.smallestAt(event, rows.map(placed))]);
};
addEventListener("resize", showFunnel);
showFunnel();
