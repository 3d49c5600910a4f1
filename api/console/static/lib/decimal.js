// Exact arithmetic on decimal text. An amount becomes a float only to be drawn.

const SCALE = 18;
const ONE = 10n ** BigInt(SCALE);

export const isDecimal = (text) => /^-?(\d+\.?\d*|\.\d+)$/.test(text);

/** A count of 10^-places, cut towards zero. */
export function toUnits(text, places = SCALE) {
  const [whole, fraction = ""] = String(text).split(".");
  return BigInt(whole + fraction.padEnd(places, "0").slice(0, places));
}

export function fromUnits(units, places = SCALE) {
  const digits = String(units < 0 ? -units : units).padStart(places + 1, "0");
  const point = digits.length - places;
  return (units < 0 ? "-" : "") + digits.slice(0, point) + (places ? `.${digits.slice(point)}` : "");
}

/** Without the zeros that end its fraction. */
export const trim = (text) => (text.includes(".") ? text.replace(/\.?0*$/, "") : text);
export const placesOf = (text) => trim(text).split(".")[1]?.length ?? 0;

const text = (units) => trim(fromUnits(units));

export const add = (...terms) => text(terms.reduce((sum, term) => sum + toUnits(term), 0n));
export const subtract = (a, b) => text(toUnits(a) - toUnits(b));
export const multiply = (a, b) => text((toUnits(a) * toUnits(b)) / ONE);
export const divide = (a, b) => text((toUnits(a) * ONE) / toUnits(b));
export const abs = (a) => a.replace("-", "");
export const signOf = (a) => Math.sign(Number(a));
export const compare = (a, b) => signOf(subtract(a, b));
export const roundDown = (a, step) => text(toUnits(a) - (toUnits(a) % toUnits(step)));
