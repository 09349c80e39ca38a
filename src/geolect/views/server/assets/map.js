// A Web Mercator map on a canvas. Shapes are flat lists of longitude, latitude, longitude...

import { KM_PER_DEGREE, RADIANS, beside, boxAround, circle, clamp, kmText, toLat, toY } from "./geometry.js";
import { Tiles } from "./tiles.js";

const INK = "#1f2933";
const BLUE = "#1c62a6";
const INSIDE_RADIUS = "#3d4fd624";
const FONT = '-apple-system, "Segoe UI", Roboto, Arial, sans-serif';
const MOST_PIXELS_PER_DEGREE = 120_000;
const FRAMED_PROBABILITY = 0.1; // a candidate this likely is kept in view with the best guess

export class MapView {
  #scene = { ground: { layers: {}, towns: [] }, bands: [], best: null, candidates: [], streets: false };
  #x = 0;
  #y = 0;
  #scale = 1; // pixels per degree
  #refit = null; // how to find the view again at another size, until the user moves it
  #framed = "";
  #tiles;
  #labels = [];
  #frame = 0;
  #timer = 0;

  /** `on` has the functions rest(), for when the view has settled, and tiles(state). */
  constructor(canvas, setting, on) {
    Object.assign(this, { canvas, setting, on, pen: canvas.getContext("2d") });
    this.#tiles = new Tiles(setting.tiles, () => this.#redraw());
    this.#listen();
    this.goHome();
    new ResizeObserver(() => (this.#refit ? this.#refit() : this.#move(this.#x, this.#y, this.#scale))).observe(canvas);
  }

  get #width() { return this.canvas.clientWidth; }
  get #height() { return this.canvas.clientHeight; }

  /** The box in view, with a margin that hides the wait after a small move. */
  get view() {
    const across = Math.min((0.6 * this.#width) / this.#scale, 180);
    const up = (0.6 * this.#height) / this.#scale;
    return {
      south: toLat(Math.max(this.#y - up, -180)),
      west: this.#x - across,
      north: toLat(Math.min(this.#y + up, 180)),
      east: this.#x + across,
      pixels: clamp(Math.round(2 * across * this.#scale), 1, 4000),
    };
  }

  show(parts) {
    Object.assign(this.#scene, parts);
    this.#redraw();
  }

  showStreets(streets) {
    this.#tiles.forgetFailures(0);
    this.show({ streets });
  }

  goHome() { this.#fit(this.setting.home, 1); }

  /** Frame the best guess, its radius and the likely places, unless they are as they were. */
  goToAnswer() {
    const { best, candidates } = this.#scene;
    const likely = candidates.filter((place) => place.probability >= FRAMED_PROBABILITY);
    const before = this.#framed;
    this.#framed = JSON.stringify([best, likely]);
    if (!best || this.#framed === before) return;
    const boxes = [best, ...likely].map(({ lat, lon, km }) => boxAround(lat, beside(lon, this.#nearby(best.lon)), km ?? 0));
    const side = (at, pick) => pick(...boxes.map((box) => box[at]));
    // Near the poles Mercator stretches without end, and few people post.
    const [south, north] = [Math.max(side(0, Math.min), Math.min(best.lat, -60)), Math.min(side(2, Math.max), Math.max(best.lat, 75))];
    this.#fit([south, side(1, Math.min), north, side(3, Math.max)], 0.85, () => this.#closeScale);
  }

  /** Zoom while the pixel (left, top) stays where it is. */
  zoom(factor, left = this.#width / 2, top = this.#height / 2) {
    const scale = this.#allowed(this.#scale * factor);
    const shift = 1 / this.#scale - 1 / scale;
    this.#move(this.#x + (left - this.#width / 2) * shift, this.#y - (top - this.#height / 2) * shift, scale);
  }

  /** Centre on a point, and come close. */
  visit(lat, lon) { this.#move(this.#nearby(lon), toY(lat), Math.max(this.#scale, this.#closeScale)); }

  /** Near enough to see a place, and far enough to see what lies around it. */
  get #closeScale() {
    const [, west, , east] = this.setting.home;
    return this.#width / Math.min((east - west) / 4, 6);
  }

  #fit([south, west, north, east], share, largestScale = () => Infinity) {
    const refit = () => {
      const scale = share * Math.min(this.#width / (east - west), this.#height / (toY(north) - toY(south)));
      this.#move((west + east) / 2, (toY(south) + toY(north)) / 2, Math.min(scale, largestScale()));
      this.#refit = refit;
    };
    refit();
  }

  #allowed(scale) { return clamp(scale, this.#width / 360, MOST_PIXELS_PER_DEGREE); }
  #nearby(lon) { return beside(lon, this.#x); }
  #pan(left, top) { this.#move(this.#x - left / this.#scale, this.#y + top / this.#scale, this.#scale); }

  #pixel(lon, lat) {
    return [(lon - this.#x) * this.#scale + this.#width / 2, (this.#y - toY(lat)) * this.#scale + this.#height / 2];
  }

  #move(x, y, scale) {
    this.#scale = this.#allowed(scale);
    const room = Math.max(180 - this.#height / 2 / this.#scale, 0);
    [this.#x, this.#y, this.#refit] = [clamp(x, -720, 720), clamp(y, -room, room), null];
    this.#tiles.forgetFailures();
    this.#redraw();
    clearTimeout(this.#timer);
    this.#timer = setTimeout(this.on.rest, 120);
  }

  #listen() {
    const fingers = new Map();
    const on = (name, act) => this.canvas.addEventListener(name, act, { passive: false });
    on("pointerdown", (event) => {
      this.canvas.setPointerCapture(event.pointerId);
      fingers.set(event.pointerId, [event.offsetX, event.offsetY]);
    });
    on("lostpointercapture", (event) => fingers.delete(event.pointerId));
    on("pointermove", (event) => {
      const [before, now] = [fingers.get(event.pointerId), [event.offsetX, event.offsetY]];
      if (!before) return;
      const other = [...fingers.values()].find((finger) => finger !== before);
      const gap = (finger) => Math.hypot(finger[0] - other[0], finger[1] - other[1]) + 1;
      fingers.set(event.pointerId, now);
      if (other) this.zoom(gap(now) / gap(before), ...other);
      else this.#pan(now[0] - before[0], now[1] - before[1]);
    });
    on("dblclick", (event) => this.zoom(2, event.offsetX, event.offsetY));
    on("wheel", (event) => {
      event.preventDefault();
      this.zoom(2 ** clamp(-event.deltaY / (event.deltaMode ? 8 : 250), -1, 1), event.offsetX, event.offsetY);
    });
    const keys = {
      ArrowLeft: () => this.#pan(80, 0),
      ArrowRight: () => this.#pan(-80, 0),
      ArrowUp: () => this.#pan(0, 80),
      ArrowDown: () => this.#pan(0, -80),
      "+": () => this.zoom(1.6),
      "=": () => this.zoom(1.6),
      "-": () => this.zoom(1 / 1.6),
      0: () => this.goHome(),
    };
    on("keydown", (event) => {
      if (!(event.key in keys) || event.ctrlKey || event.metaKey || event.altKey) return;
      event.preventDefault();
      keys[event.key]();
    });
  }

  #redraw() {
    cancelAnimationFrame(this.#frame);
    this.#frame = requestAnimationFrame(() => this.#draw());
  }

  #draw() {
    const { canvas, pen, setting } = this;
    const { ground, bands, best } = this.#scene;
    [canvas.width, canvas.height] = [this.#width * devicePixelRatio, this.#height * devicePixelRatio];
    pen.scale(devicePixelRatio, devicePixelRatio);
    Object.assign(pen, { fillStyle: setting.sea, lineJoin: "round", textAlign: "center", textBaseline: "middle" });
    pen.fillRect(0, 0, this.#width, this.#height);
    for (const [layer, shapes] of Object.entries(ground.layers)) this.#paint(shapes, ...setting.layers[layer]);
    const streets = this.#drawTiles();
    if (!streets) this.#drawDots();
    if (best?.km) this.#drawRadius(best);

    pen.globalAlpha = streets ? 0.55 : 0.72;
    bands.forEach((rings, level) => this.#paint(rings, setting.bands[level][1]));
    pen.globalAlpha = 1;

    this.#labels = [];
    this.#claim(this.#width - 30, 70, 30, 70); // the zoom buttons
    this.#drawScale();
    const marks = this.#marks();
    if (!streets) this.#drawNames();
    marks.forEach((draw) => draw());
  }

  /** Fill shapes, or with a width stroke them. */
  #paint(shapes, colour, width = 0) {
    Object.assign(this.pen, { fillStyle: colour, strokeStyle: colour, lineWidth: width * 1.6 || 1 });
    if (width) this.pen.stroke(this.#path(shapes));
    else this.pen.fill(this.#path(shapes));
  }

  #path(shapes) {
    const path = new Path2D();
    for (const shape of shapes) {
      for (let at = 0; at < shape.length; at += 2) path[at ? "lineTo" : "moveTo"](...this.#pixel(shape[at], shape[at + 1]));
    }
    return path;
  }

  /** The inside is tinted, because a ring alone may as well be around the part that is left out. */
  #drawRadius({ lat, lon, km }) {
    const { edge, area, isOutside } = circle(lat, this.#nearby(lon), km);
    const copies = (shape) => [-720, -360, 0, 360].map((turn) => shape.map((value, at) => (at % 2 ? value : value + turn)));
    const inside = this.#path(copies(area));
    if (isOutside) inside.rect(0, this.#pixel(0, 90)[1], this.#width, 360 * this.#scale);
    this.pen.fillStyle = INSIDE_RADIUS;
    this.pen.fill(inside, "evenodd");
    this.pen.setLineDash([6, 4]);
    this.#paint(copies(edge), BLUE, 1);
    this.pen.setLineDash([]);
  }

  #drawDots() {
    const { dots } = this.setting;
    this.pen.fillStyle = "#5b657038";
    for (let at = 0; at < dots.length; at += 2) {
      this.pen.beginPath();
      this.pen.arc(...this.#pixel(this.#nearby(dots[at]), dots[at + 1]), this.#width < 500 ? 0.9 : 1.4, 0, 7);
      this.pen.fill();
    }
  }

  /** Says whether streets now cover the offline map. */
  #drawTiles() {
    const [left, top] = [(-180 - this.#x) * this.#scale + this.#width / 2, (this.#y - 180) * this.#scale + this.#height / 2];
    const state = this.#scene.streets ? this.#tiles.draw(this.pen, left, top, 360 * this.#scale) : "off";
    this.on.tiles(state);
    return state === "shown";
  }

  /** Keep room for the markers, and return what draws them, the best guess last. */
  #marks() {
    const { best, candidates } = this.#scene;
    const disc = (left, top, radius, fillStyle, strokeStyle, lineWidth) => {
      Object.assign(this.pen, { fillStyle, strokeStyle, lineWidth });
      this.pen.beginPath();
      this.pen.arc(left, top, radius, 0, 7);
      this.pen.fill();
      this.pen.stroke();
    };
    const [marks, numbered] = [[], []];
    if (best) {
      const [left, top] = this.#pixel(this.#nearby(best.lon), best.lat);
      this.#claim(left, top, 7, 7);
      marks.push(() => (disc(left, top, 6.5, BLUE, "#fff", 1.5), disc(left, top, 1.7, "#fff", "#fff", 1)));
    }
    const points = candidates.map(({ lat, lon }) => this.#pixel(this.#nearby(lon), lat));
    points.forEach((point) => this.#claim(...point, 2, 2));
    points.forEach(([x, y], rank) => {
      // A number stands beside its place. Places that crowd each other get theirs on zooming in.
      if (numbered.some((other) => Math.hypot(x - other[0], y - other[1]) < 20)) return;
      const spots = [[17, -17], [-17, -17], [17, 17], [-17, 17]].map(([right, down]) => [x + right, y + down]);
      const [left, top] = spots.find((spot) => this.#claim(...spot, 8, 8)) ?? spots[0];
      numbered.push([x, y]);
      marks.unshift(() => {
        disc(x, y, 1.2, INK, INK, 1);
        this.pen.stroke(new Path2D(`M${x} ${y}L${left} ${top}`));
        disc(left, top, 8.5, "#fff", INK, 1);
        this.#write(rank + 1, left, top + 0.5, `600 11px ${FONT}`, INK);
      });
    });
    return marks;
  }

  #drawNames() {
    const { towns } = this.#scene.ground;
    const name = (text, lon, lat, font, colour, gap) => {
      const [left, top] = this.#pixel(this.#nearby(lon), lat);
      this.pen.font = font;
      const half = this.pen.measureText(text).width / 2;
      const fits = left > half && left < this.#width - half && top > 8 && top < this.#height - 8;
      const row = fits && [top, top + 17, top - 17].find((y, at) => (!at || gap < 10) && this.#claim(left, y, half, 7, gap));
      if (row) this.#write(text, left, row, font, colour);
    };
    const [large, small] = this.#width < 500 ? [12, 10.5] : [14, 12];
    towns.slice(0, 5).forEach(([text, , lon, lat]) => name(text, lon, lat, `600 ${large}px ${FONT}`, "#39424c", 2));
    const terms = this.setting.landmarks.map(([text, lon, lat]) => () => name(text, lon, lat, `italic ${small}px ${FONT}`, "#2f6b57", 16));
    terms.slice(0, 8).forEach((write) => write());
    towns.slice(5).forEach(([text, , lon, lat]) => name(text, lon, lat, `${small}px ${FONT}`, "#5b6570", 24));
    terms.slice(8).forEach((write) => write());
  }

  #drawScale() {
    const [left, top] = [14, this.#height - 14];
    // Mercator's scale changes with latitude, so a wide view names the one that it is true for.
    const isWide = this.#height / this.#scale > 15;
    const lat = Math.round(toLat(this.#y) / (isWide ? 5 : 0.01)) * (isWide ? 5 : 0.01);
    const kmPerPixel = (KM_PER_DEGREE * Math.cos(lat * RADIANS)) / this.#scale;
    const power = 10 ** Math.floor(Math.log10(120 * kmPerPixel));
    const km = power * ([5, 2].find((step) => step * power <= 120 * kmPerPixel) ?? 1);
    Object.assign(this.pen, { strokeStyle: INK, lineWidth: 1.3, textAlign: "left" });
    this.pen.stroke(new Path2D(`M${left} ${top - 5}v5h${km / kmPerPixel}v-5`));
    const where = isWide ? ` at ${Math.abs(lat)}°${lat < 0 ? "S" : lat ? "N" : ""}` : "";
    this.#write(kmText(km) + where, left + 4, top - 11, `11px ${FONT}`, INK);
    this.pen.textAlign = "center";
    this.#claim(left + 60, top - 8, 65, 12);
  }

  /** Take a box for a label, if it lies `gap` pixels clear of those already taken. */
  #claim(left, top, across, up, gap = 1) {
    const isFree = this.#labels.every(([x, y, w, h]) => Math.abs(left - x) > across + w + gap || Math.abs(top - y) > up + h + gap);
    if (isFree) this.#labels.push([left, top, across, up]);
    return isFree;
  }

  #write(text, left, top, font, fillStyle) {
    Object.assign(this.pen, { font, fillStyle, strokeStyle: "#ffffffcc", lineWidth: 3 });
    this.pen.strokeText(text, left, top);
    this.pen.fillText(text, left, top);
  }
}
