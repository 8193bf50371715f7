// The user's images, each with the server's answer for it.
//
// NMS works within a class, from the best score down. So an answer at a low score threshold
// holds the answer for every higher one and every choice of classes, and only a change of the
// overlap threshold has to go back to the server.

import { detect } from "./client.js";

const LOW_CONF = 0.05;

export class Gallery {
  images = []; // {file, record, problem, asked}
  current = null;
  hiddenClasses = new Set();
  #running = null;

  constructor(facts, onChange) {
    this.conf = facts.conf;
    this.iou = facts.iou;
    this.maxBytes = facts.max_bytes;
    this.onChange = onChange;
  }

  add(files) {
    const added = [...files].map((file) => ({ file }));
    this.images.push(...added);
    this.current = added[0] ?? this.current;
    return added;
  }

  /** An image's record, as `detect` gives it for the thresholds and the ticked classes. */
  shown(image) {
    const passes = (found) => found.score > this.conf && !this.hiddenClasses.has(found.class_id);
    return { ...image.record, detections: image.record.detections.filter(passes) };
  }

  /** Bring every answer up to date, one request at a time and the current image first. */
  refresh() {
    this.onChange();
    this.#running ??= this.#askAll().finally(() => (this.#running = null));
    return this.#running;
  }

  async #askAll() {
    const isStale = (image) =>
      image && !(image.asked?.iou === this.iou && image.asked.conf <= this.conf);
    for (let image; (image = [this.current, ...this.images].find(isStale)); ) {
      await this.ask(image, image.file);
    }
  }

  /** Give an image a file and its answer together, so that boxes never lag behind a camera. */
  async ask(image, file) {
    const asked = { conf: Math.min(this.conf, LOW_CONF), iou: this.iou };
    const start = performance.now();
    const answer = { file, asked, record: null, problem: null };
    try {
      if (file.size > this.maxBytes) {
        throw new Error(`the file is over the limit of ${this.maxBytes.toLocaleString()} bytes.`);
      }
      answer.record = await detect(file, asked);
    } catch (error) {
      answer.problem = error.message;
    }
    Object.assign(image, answer, { milliseconds: performance.now() - start });
    this.onChange();
  }
}
