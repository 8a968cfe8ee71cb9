// The camera's view, or a still picture, with outlines drawn over it.

import { url } from "./api.js";
import { fill, h, icon, pause, svg } from "./dom.js";

const FRAME_MS = 66;
const LONGEST_SIDE = 1600; // of the canvas; a phone's own photo has far more than a screen shows

export class View {
  #canvas = h("canvas");
  #outlines = svg("svg", { class: "outlines" });
  #turn = 0; // a newer call ends an older one's drawing
  #shown;
  #points = [];

  constructor(label) {
    this.element = h(
      ".view.blank",
      { role: "img", "aria-label": label },
      icon("leaf"),
      this.#canvas,
      this.#outlines,
    );
  }

  /** Asks for one frame at a time, so a slow screen skips frames and never falls behind. */
  async live(source) {
    const turn = this.#begin("live");
    if (turn) this.#draw(null);
    for (let after = 0; turn && turn === this.#turn;) {
      const paced = pause(document.hidden ? 1000 : FRAME_MS);
      try {
        const signal = AbortSignal.timeout(10_000);
        const response = await fetch(url("camera/frame", { source, after }), { signal });
        if (!response.ok) throw new Error(response.statusText);
        after = response.headers.get("x-frame") ?? after;
        const frame =
          response.status === 200 ? await createImageBitmap(await response.blob()) : null;
        if (turn === this.#turn && (frame || this.#isLate())) this.#draw(frame);
        frame?.close();
      } catch {
        if (turn === this.#turn) this.#draw(null);
        await pause(1000);
      }
      await paced;
    }
  }

  async still(src) {
    const turn = this.#begin(src);
    if (!turn) return;
    this.#draw(null); // the words beside it are about the new picture already
    const image = src && h("img", { src });
    const loaded = await image?.decode().then(
      () => image,
      () => null,
    );
    if (turn === this.#turn) this.#draw(loaded);
  }

  outline(outlines) {
    this.#points = outlines;
    const { width, height } = this.#canvas;
    const points = (outline) => outline.map(([x, y]) => `${x * width},${y * height}`).join(" ");
    this.#outlines.setAttribute("viewBox", `0 0 ${width} ${height}`);
    fill(
      this.#outlines,
      outlines.map((outline) => svg("polygon", { points: points(outline) })),
    );
  }

  #drawnAt = 0;
  #isLate = () => performance.now() - this.#drawnAt > 5000;

  #begin(what) {
    if (what === this.#shown) return 0;
    this.#shown = what;
    return ++this.#turn;
  }

  #draw(image) {
    this.element.classList.toggle("blank", !image);
    if (!image) return;
    const scale = Math.min(1, LONGEST_SIDE / Math.max(image.width, image.height));
    const [width, height] = [image.width, image.height].map((side) => Math.ceil(side * scale));
    if (this.#canvas.width !== width || this.#canvas.height !== height) {
      Object.assign(this.#canvas, { width, height });
      this.element.style.setProperty("--aspect", image.width / image.height);
      this.outline(this.#points);
    }
    this.#canvas.getContext("2d").drawImage(image, 0, 0, width, height);
    this.#drawnAt = performance.now();
  }
}
