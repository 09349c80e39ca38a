// Street tiles from the provider that the server was given.

import { clamp } from "./geometry.js";

const SIDE = 256;
const MOST_KEPT = 500;
const RETRY_AFTER_MS = 15_000;

export class Tiles {
  #images = new Map();

  /** `onChange` is called whenever a tile has loaded or failed. */
  constructor(address, onChange) {
    Object.assign(this, { address, onChange });
  }

  /**
   * Draw the tiles that cover the canvas, on which the world is `size` pixels wide and begins at
   * (left, top). Returns "shown", "loading" if none has come yet, or "failed" if any has.
   */
  draw(pen, left, top, size) {
    const { clientWidth: width, clientHeight: height } = pen.canvas;
    const zoom = clamp(Math.round(Math.log2(size / SIDE)), 0, 18);
    const [count, side] = [2 ** zoom, size / 2 ** zoom];
    if (this.#images.size > MOST_KEPT) this.#images.clear();
    const tiles = [];
    for (let row = Math.max(Math.floor(-top / side), 0); row < count && top + row * side < height; row++) {
      for (let column = Math.floor(-left / side); left + column * side < width; column++) {
        const image = this.#image({ z: zoom, x: ((column % count) + count) % count, y: row });
        tiles.push([image, left + column * side, top + row * side]);
      }
    }
    if (tiles.some(([image]) => image.failedAt)) return "failed";
    const loaded = tiles.filter(([image]) => image.complete && image.naturalWidth);
    for (const tile of loaded) pen.drawImage(...tile, side + 0.5, side + 0.5);
    return loaded.length ? "shown" : "loading";
  }

  /** Let failed tiles be asked for again. */
  forgetFailures(olderThanMs = RETRY_AFTER_MS) {
    for (const [src, image] of this.#images) if (Date.now() - image.failedAt >= olderThanMs) this.#images.delete(src);
  }

  #image(parts) {
    const src = this.address.replace(/\{([zxy])\}/g, (_, part) => parts[part]);
    if (!this.#images.has(src)) {
      const image = new Image();
      image.onload = this.onChange;
      image.onerror = () => {
        image.failedAt = Date.now();
        this.onChange();
      };
      image.src = src;
      this.#images.set(src, image);
    }
    return this.#images.get(src);
  }
}
