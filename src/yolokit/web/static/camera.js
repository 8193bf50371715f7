// The browser's camera, as a source of JPEG files.

import { toJpeg } from "./drawing.js";

export class Camera {
  #video = Object.assign(document.createElement("video"), { muted: true, playsInline: true });
  #canvas = document.createElement("canvas");

  get isOn() {
    return Boolean(this.#video.srcObject?.active);
  }

  async start() {
    if (!navigator.mediaDevices) throw new Error("browsers offer it on localhost or HTTPS only");
    const wanted = { video: { facingMode: "environment" } };
    this.#video.srcObject = await navigator.mediaDevices.getUserMedia(wanted);
    await this.#video.play();
  }

  stop() {
    for (const track of this.#video.srcObject?.getTracks() ?? []) track.stop();
    this.#video.srcObject = null;
  }

  /** The newest frame. A hidden tab gets no animation frames, and so sends nothing. */
  async snapshot() {
    await new Promise(requestAnimationFrame);
    if (!this.isOn) return null;
    [this.#canvas.width, this.#canvas.height] = [this.#video.videoWidth, this.#video.videoHeight];
    this.#canvas.getContext("2d").drawImage(this.#video, 0, 0);
    return new File([await toJpeg(this.#canvas)], "camera.jpg");
  }
}
