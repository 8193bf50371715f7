// The page: what each control does, and what is shown. Names only ever enter it as text.

import { Camera } from "./camera.js";
import { explain, modelFacts, rememberToken } from "./client.js";
import { cssColor, openBitmap, paint, toJpeg } from "./drawing.js";
import { Gallery } from "./gallery.js";

const $ = (id) => document.getElementById(id);
const make = (tag, properties) => Object.assign(document.createElement(tag), properties);
const camera = new Camera();
const classRows = new Map();
const imageButtons = new Map();
let facts, gallery;
let decoded = {}; // the one file whose pixels are in memory

function bitmapOf(file) {
  if (decoded.file !== file) decoded = { file, bitmap: openBitmap(file) };
  return decoded.bitmap;
}

function render() {
  const image = gallery.current;
  $("conf-value").value = gallery.conf.toFixed(2);
  $("iou-value").value = gallery.iou.toFixed(2);
  $("problem").textContent = image?.problem ? `${image.file.name}: ${image.problem}` : "";
  $("camera").textContent = camera.isOn ? "Stop camera" : "Use camera";
  $("explain").disabled = $("save-image").disabled = !image?.record;
  $("save-json").disabled = !gallery.images.some((one) => one.record);
  renderImageButtons();
  renderClasses(image?.record?.detections ?? []);
  renderPicture(image);
}

async function renderPicture(image) {
  const record = image?.record;
  const bitmap = record && (await bitmapOf(image.file));
  if (image !== gallery.current || record !== image?.record) return; // a later call has it
  $("picture").hidden = !record;
  $("invitation").hidden = Boolean(record);
  $("status").textContent = image && !image.asked ? "Detecting…" : "";
  if (!record) return;
  const shown = gallery.shown(image);
  const fit = Math.min($("stage").clientWidth, (0.72 * innerHeight * shown.width) / shown.height);
  const width = Math.max(1, Math.round(fit * devicePixelRatio));
  paint($("picture"), bitmap, shown, facts.colors, { width, unit: 2 * devicePixelRatio });
  $("status").textContent =
    `${shown.source}, ${shown.width}×${shown.height}: ${shown.detections.length} found ` +
    `in ${Math.round(image.milliseconds)} ms${bitmap ? "" : " (this browser cannot show it)"}`;
}

// Rows and buttons are made once, so that a click can land on them while the camera runs.
function renderImageButtons() {
  for (const image of gallery.images) {
    if (!imageButtons.has(image)) {
      const button = make("button", { textContent: image.file.name, onclick: () => show(image) });
      imageButtons.set(image, $("images").appendChild(button));
    }
    imageButtons.get(image).ariaCurrent = String(image === gallery.current);
    imageButtons.get(image).className = image.problem ? "failed" : "";
  }
}

function renderClasses(detections) {
  const counts = new Map();
  for (const { class_id, score } of detections) {
    if (score > gallery.conf) counts.set(class_id, (counts.get(class_id) ?? 0) + 1);
  }
  for (const id of counts.keys()) {
    if (!classRows.has(id)) classRows.set(id, $("classes").appendChild(classRow(id)));
  }
  for (const [id, row] of classRows) {
    row.querySelector(".count").textContent = counts.get(id) ?? 0;
    row.hidden = !(counts.has(id) || gallery.hiddenClasses.has(id) || camera.isOn);
  }
}

function classRow(id) {
  const tick = make("input", { type: "checkbox", checked: true });
  tick.style.accentColor = cssColor(facts.colors[id]);
  tick.onchange = () => {
    gallery.hiddenClasses[tick.checked ? "delete" : "add"](id);
    render();
  };
  const [row, label] = [make("li"), make("label")];
  label.append(tick, facts.names[id], make("span", { className: "count" }));
  row.append(label);
  return row;
}

function show(image) {
  camera.stop();
  gallery.current = image;
  gallery.refresh();
}

function addFiles(files) {
  if (files.length) show(gallery.add(files)[0]);
}

async function toggleCamera() {
  if (camera.isOn) return show(gallery.current);
  $("camera").disabled = true;
  await camera.start().finally(() => ($("camera").disabled = false));
  let image;
  for (let file; (file = await camera.snapshot()); ) {
    image ??= gallery.add([file])[0];
    await gallery.ask(image, file);
    if (image.problem) camera.stop();
  }
  render();
}

function download(blob, name) {
  const link = make("a", { href: URL.createObjectURL(blob), download: name });
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
}

async function saveJson() {
  await gallery.refresh();
  const records = gallery.images.filter((image) => image.record).map((one) => gallery.shown(one));
  download(new Blob(records.map((record) => JSON.stringify(record) + "\n")), "detections.jsonl");
}

async function saveImage() {
  const [{ file }, shown] = [gallery.current, gallery.shown(gallery.current)];
  const canvas = make("canvas");
  const unit = Math.max(2, Math.max(shown.width, shown.height) / 400);
  paint(canvas, await bitmapOf(file), shown, facts.colors, { width: shown.width, unit });
  download(await toJpeg(canvas), `${file.name.replace(/\.\w+$/, "")}-boxes.jpg`);
}

async function openExplanation() {
  const tab = open(); // at once: browsers allow a new tab only straight after a click
  try {
    const page = await explain(gallery.current.file, { conf: gallery.conf, iou: gallery.iou });
    if (tab) tab.location = URL.createObjectURL(page);
    else download(page, "explanation.html");
  } catch (error) {
    tab?.close();
    throw error;
  }
}

function onClick(id, what, action) {
  const report = (error) => ($("problem").textContent = `${what} failed: ${error.message}`);
  $(id).onclick = () => action().catch(report);
}

function connectControls() {
  for (const name of ["conf", "iou"]) {
    $(name).value = gallery[name];
    $(name).oninput = () => {
      gallery[name] = $(name).valueAsNumber;
      if (!camera.isOn) gallery.refresh();
    };
  }
  $("choose").onclick = () => $("files").click();
  $("files").onchange = () => {
    addFiles($("files").files);
    $("files").value = ""; // so that the same file can be chosen again
  };
  onClick("camera", "The camera", toggleCamera);
  onClick("explain", "The explanation", openExplanation);
  onClick("save-json", "The download", saveJson);
  onClick("save-image", "The download", saveImage);
  addEventListener("resize", () => renderPicture(gallery.current));
}

function acceptDrops() {
  addEventListener("paste", (event) => addFiles(event.clipboardData.files));
  for (const type of ["dragover", "dragleave", "drop"]) {
    addEventListener(type, (event) => {
      event.preventDefault();
      document.body.classList.toggle("dragging", type === "dragover");
      if (type === "drop") addFiles(event.dataTransfer.files);
    });
  }
}

async function start() {
  try {
    facts = await modelFacts();
  } catch (error) {
    $("sign-in").hidden = error.status !== 401;
    const isFirstAsking = error.status === 401 && !$("token").value;
    $("model").textContent = isFirstAsking ? "" : error.message;
    return;
  }
  $("sign-in").hidden = true;
  document.querySelector("main").hidden = false;
  $("model").textContent =
    `${facts.title}: ${facts.names.length} classes, input ${facts.input_size}, ${facts.engine}`;
  gallery = new Gallery(facts, render);
  connectControls();
  acceptDrops();
  render();
}

$("sign-in").onsubmit = (event) => {
  event.preventDefault();
  rememberToken($("token").value.trim());
  start();
};
start();
