// A Web Mercator map on a canvas. Shapes are flat lists of longitude, latitude, longitude...

const INK = "#1f2933";
const BLUE = "#1c62a6";
const FONT = '-apple-system, "Segoe UI", Roboto, Arial, sans-serif';
const EARTH_RADIUS_KM = 6371.0088;
const RADIANS = Math.PI / 180;
const MOST_PIXELS_PER_DEGREE = 120_000;
const TILE = 256;

const clamp = (value, low, high) => Math.min(Math.max(value, low), high);
// Mercator's y is kept in degrees, so that the world is 360 square.
const toY = (lat) => Math.asinh(Math.tan(clamp(lat, -85.05, 85.05) * RADIANS)) / RADIANS;
const toLat = (y) => Math.atan(Math.sinh(y * RADIANS)) / RADIANS;

export function kmText(km) {
  if (km < 0.9995) return `${Math.round(km * 1000)} m`;
  return `${km.toLocaleString("en", km < 100 ? { maximumSignificantDigits: 3 } : { maximumFractionDigits: 0 })} km`;
}

/** The points that lie `km` from a point, as a line that may run past the 180th meridian. */
function circle(lat, lon, km) {
  const [reach, phi, ring] = [km / EARTH_RADIUS_KM, lat * RADIANS, []];
  for (let bearing = 0; bearing <= 360; bearing += 1) {
    const towards = bearing * RADIANS;
    const sine = Math.sin(phi) * Math.cos(reach) + Math.cos(phi) * Math.sin(reach) * Math.cos(towards);
    const east = Math.sin(towards) * Math.sin(reach) * Math.cos(phi);
    ring.push(lon + Math.atan2(east, Math.cos(reach) - Math.sin(phi) * sine) / RADIANS, Math.asin(sine) / RADIANS);
  }
  return ring;
}

export class MapView {
  #scene = { ground: { layers: {}, towns: [] }, bands: [], best: null, candidates: [], streets: false };
  #x = 0;
  #y = 0;
  #scale = 1; // pixels per degree
  #atHome = true;
  #tiles = new Map();
  #labels = [];
  #frame = 0;
  #timer = 0;

  /** `onRest` is called whenever the view has come to rest somewhere new. */
  constructor(canvas, setting, onRest) {
    Object.assign(this, { canvas, setting, onRest, pen: canvas.getContext("2d") });
    this.#listen();
    this.goHome();
    new ResizeObserver(() => (this.#atHome ? this.goHome() : this.#move(this.#x, this.#y, this.#scale))).observe(canvas);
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

  goHome() {
    const [south, west, north, east] = this.setting.home;
    const scale = Math.min(this.#width / (east - west), this.#height / (toY(north) - toY(south)));
    this.#move((west + east) / 2, (toY(south) + toY(north)) / 2, scale);
    this.#atHome = true;
  }

  /** Zoom while the pixel (left, top) stays where it is. */
  zoom(factor, left = this.#width / 2, top = this.#height / 2) {
    const scale = this.#allowed(this.#scale * factor);
    const shift = 1 / this.#scale - 1 / scale;
    this.#move(this.#x + (left - this.#width / 2) * shift, this.#y - (top - this.#height / 2) * shift, scale);
  }

  /** Centre on a point, at least `closer` times nearer than the whole area. */
  visit(lat, lon, closer = 0) {
    const [, west, , east] = this.setting.home;
    this.#move(this.#nearby(lon), toY(lat), Math.max(this.#scale, (closer * this.#width) / (east - west)));
  }

  reveal(lat, lon) {
    const [left, top] = this.#pixel(this.#nearby(lon), lat);
    if (left < 0 || left > this.#width || top < 0 || top > this.#height) this.visit(lat, lon);
  }

  #allowed(scale) { return clamp(scale, this.#width / 360, MOST_PIXELS_PER_DEGREE); }
  #nearby(lon) { return lon - 360 * Math.round((lon - this.#x) / 360); }
  #pan(left, top) { this.#move(this.#x - left / this.#scale, this.#y + top / this.#scale, this.#scale); }

  #pixel(lon, lat) {
    return [(lon - this.#x) * this.#scale + this.#width / 2, (this.#y - toY(lat)) * this.#scale + this.#height / 2];
  }

  #move(x, y, scale) {
    this.#scale = this.#allowed(scale);
    const room = Math.max(180 - this.#height / 2 / this.#scale, 0);
    [this.#x, this.#y, this.#atHome] = [clamp(x, -720, 720), clamp(y, -room, room), false];
    this.#redraw();
    clearTimeout(this.#timer);
    this.#timer = setTimeout(this.onRest, 120);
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
    const { ground, bands, best, streets } = this.#scene;
    [canvas.width, canvas.height] = [this.#width * devicePixelRatio, this.#height * devicePixelRatio];
    pen.scale(devicePixelRatio, devicePixelRatio);
    Object.assign(pen, { fillStyle: setting.sea, lineJoin: "round", textAlign: "center", textBaseline: "middle" });
    pen.fillRect(0, 0, this.#width, this.#height);
    for (const [layer, shapes] of Object.entries(ground.layers)) this.#paint(shapes, ...setting.layers[layer]);
    if (streets) this.#drawTiles();
    else this.#drawDots();

    pen.globalAlpha = streets ? 0.55 : 0.72;
    bands.forEach((rings, level) => this.#paint(rings, setting.bands[level][1]));
    pen.globalAlpha = 1;
    if (best?.radius_km) this.#drawRadius(best);

    this.#labels = [];
    this.#claim(this.#width - 30, 70, 30, 70); // the zoom buttons
    this.#drawScale();
    const marks = this.#marks();
    if (!streets) this.#drawNames();
    marks.forEach((draw) => draw());
  }

  /** Fill shapes, or with a width stroke them. */
  #paint(shapes, colour, width = 0) {
    const path = new Path2D();
    for (const shape of shapes) {
      for (let at = 0; at < shape.length; at += 2) path[at ? "lineTo" : "moveTo"](...this.#pixel(shape[at], shape[at + 1]));
    }
    Object.assign(this.pen, { fillStyle: colour, strokeStyle: colour, lineWidth: width * 1.6 || 1 });
    if (width) this.pen.stroke(path);
    else this.pen.fill(path);
  }

  #drawRadius({ lat, lon, radius_km: km }) {
    const ring = circle(lat, this.#nearby(lon), km);
    // Around a pole the ring is a wave across the world, which is cut where it jumps back.
    const arcs = [[]];
    for (let at = 0; at < ring.length; at += 2) {
      if (Math.abs(ring[at] - ring[at - 2]) > 180) arcs.push([]);
      arcs.at(-1).push(ring[at], ring[at + 1]);
    }
    this.pen.setLineDash([6, 4]);
    for (const turn of [-360, 0, 360]) this.#paint(arcs.map((arc) => arc.map((value, at) => (at % 2 ? value : value + turn))), BLUE, 1);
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

  #drawTiles() {
    const zoom = clamp(Math.round(Math.log2((this.#scale * 360) / TILE)), 0, 18);
    const [count, side] = [2 ** zoom, (this.#scale * 360) / 2 ** zoom];
    const [left, top] = [(-180 - this.#x) * this.#scale + this.#width / 2, (this.#y - 180) * this.#scale + this.#height / 2];
    if (this.#tiles.size > 500) this.#tiles.clear();
    for (let row = Math.max(Math.floor(-top / side), 0); row < count && top + row * side < this.#height; row++) {
      for (let column = Math.floor(-left / side); left + column * side < this.#width; column++) {
        const parts = { z: zoom, x: ((column % count) + count) % count, y: row };
        const src = this.setting.tiles.replace(/\{([zxy])\}/g, (_, part) => parts[part]);
        if (!this.#tiles.has(src)) this.#tiles.set(src, Object.assign(new Image(), { onload: () => this.#redraw(), src }));
        const tile = this.#tiles.get(src);
        if (tile.complete && tile.naturalWidth) this.pen.drawImage(tile, left + column * side, top + row * side, side + 0.5, side + 0.5);
      }
    }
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
    const marks = [];
    if (best) {
      const [left, top] = this.#pixel(this.#nearby(best.lon), best.lat);
      this.#claim(left, top, 8, 8);
      marks.push(() => (disc(left, top, 8, BLUE, "#fff", 2), disc(left, top, 2.5, "#fff", "#fff", 1)));
    }
    candidates.forEach(({ lat, lon }, rank) => {
      const [x, y] = this.#pixel(this.#nearby(lon), lat);
      // A number stands beside its place, so that it hides neither the surface nor another.
      const spots = [[16, -16], [-16, -16], [16, 16], [-16, 16], [0, -34], [34, 0]].map(([right, down]) => [x + right, y + down]);
      const [left, top] = spots.find((spot) => this.#claim(...spot, 8, 8)) ?? spots[0];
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
    const kmPerPixel = (EARTH_RADIUS_KM * RADIANS * Math.cos(lat * RADIANS)) / this.#scale;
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
