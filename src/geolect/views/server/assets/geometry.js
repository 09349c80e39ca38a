// Web Mercator and circles on the globe. Shapes are flat lists of longitude, latitude, longitude...

const EARTH_RADIUS_KM = 6371.0088;
export const RADIANS = Math.PI / 180;
export const KM_PER_DEGREE = EARTH_RADIUS_KM * RADIANS;

export const clamp = (value, low, high) => Math.min(Math.max(value, low), high);
// Mercator's y is kept in degrees, so that the world is 360 square.
export const toY = (lat) => Math.asinh(Math.tan(clamp(lat, -85.05, 85.05) * RADIANS)) / RADIANS;
export const toLat = (y) => Math.atan(Math.sinh(y * RADIANS)) / RADIANS;
/** The same longitude, within half a turn of `other`. */
export const beside = (lon, other) => lon - 360 * Math.round((lon - other) / 360);
export const shareOfGlobe = (km) => (1 - Math.cos(Math.min(km / EARTH_RADIUS_KM, Math.PI))) / 2;

export function kmText(km) {
  if (km < 0.9995) return `${Math.round(km * 1000)} m`;
  return `${km.toLocaleString("en", km < 100 ? { maximumSignificantDigits: 3 } : { maximumFractionDigits: 0 })} km`;
}

/**
 * The `edge` of a circle, and the `area` of its smaller side, which for a circle that holds over
 * half the globe `isOutside` it. Longitudes run on past 180.
 */
export function circle(lat, lon, km) {
  const isOutside = shareOfGlobe(km) > 0.5;
  if (isOutside) [lat, lon, km] = [-lat, lon + 180, Math.max(180 * KM_PER_DEGREE - km, 0)];
  const [reach, phi, edge] = [km / EARTH_RADIUS_KM, lat * RADIANS, []];
  for (let bearing = 0; bearing <= 360; bearing += 0.5) {
    const towards = bearing * RADIANS;
    const sine = Math.sin(phi) * Math.cos(reach) + Math.cos(phi) * Math.sin(reach) * Math.cos(towards);
    const east = Math.atan2(Math.sin(towards) * Math.sin(reach) * Math.cos(phi), Math.cos(reach) - Math.sin(phi) * sine);
    edge.push(beside(lon + east / RADIANS, edge.at(-2) ?? lon), Math.asin(sine) / RADIANS);
  }
  // Around a pole the edge is a wave across the world, which the map's top or bottom closes.
  const pole = Math.sign(lat) * 90;
  const holdsPole = Math.abs(edge.at(-2) - edge[0]) > 180;
  return { edge, area: holdsPole ? [...edge, edge.at(-2), pole, edge[0], pole] : edge, isOutside };
}

/** The box around a circle, as south, west, north, east. */
export function boxAround(lat, lon, km) {
  const reach = km / KM_PER_DEGREE;
  const holdsPole = Math.abs(lat) + reach >= 90;
  const across = holdsPole ? 180 : Math.asin(Math.sin(reach * RADIANS) / Math.cos(lat * RADIANS)) / RADIANS;
  return [lat - reach, lon - across, lat + reach, lon + across];
}
