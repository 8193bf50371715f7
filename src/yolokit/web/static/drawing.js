// An image and its boxes on a canvas.

/** The upright image, or null for a format that the server reads and the browser does not. */
export const openBitmap = (file) => createImageBitmap(file).catch(() => null);

export const cssColor = (rgb) => `rgb(${rgb.join(" ")})`;

/** Paint a record at `width` canvas pixels. `unit` is the canvas pixels in a line's width. */
export function paint(canvas, bitmap, record, colors, { width, unit }) {
  const scale = width / record.width;
  canvas.width = width;
  canvas.height = Math.max(1, Math.round(record.height * scale));
  const pen = canvas.getContext("2d");
  pen.fillStyle = "#555";
  pen.fillRect(0, 0, canvas.width, canvas.height);
  if (bitmap) pen.drawImage(bitmap, 0, 0, canvas.width, canvas.height);

  const marks = record.detections.toReversed().map((found) => ({
    corners: found.box.map((value) => value * scale),
    color: cssColor(colors[found.class_id]),
    caption: `${found.label} ${found.score.toFixed(2)}`,
  }));
  for (const mark of marks) outline(pen, mark, unit);
  for (const mark of marks) caption(pen, mark, unit);
}

function outline(pen, { corners: [x1, y1, x2, y2], color }, unit) {
  pen.lineWidth = unit;
  pen.strokeStyle = color;
  pen.strokeRect(x1, y1, x2 - x1, y2 - y1);
}

function caption(pen, { corners: [x1, y1], color, caption: text }, unit) {
  pen.font = `${6 * unit}px system-ui, sans-serif`;
  const [width, height] = [pen.measureText(text).width + 3 * unit, 8 * unit];
  const left = Math.max(0, Math.min(x1 - unit / 2, pen.canvas.width - width));
  const top = Math.max(0, y1 - height);
  pen.fillStyle = color;
  pen.fillRect(left, top, width, height);
  pen.fillStyle = "#000";
  pen.fillText(text, left + 1.5 * unit, top + 6 * unit);
}

export const toJpeg = (canvas) => new Promise((done) => canvas.toBlob(done, "image/jpeg", 0.9));
