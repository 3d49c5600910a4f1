// How figures and times are shown.

import { fromUnits, multiply, signOf, toUnits, trim } from "./decimal.js";

const NOTHING = "–";
const COMPACT = new Intl.NumberFormat("en", { notation: "compact", maximumFractionDigits: 2 });

/** Decimal text with its thousands marked: cut to `places`, or else whole less its last zeros. */
export function amount(text, places) {
  if ((text ?? "") === "") return NOTHING;
  const shown = places === undefined ? trim(String(text).replace(/(?<!\d)\./, "0.")) : fromUnits(toUnits(text, places), places);
  return shown.replace(/\d+/, (whole) => whole.replace(/\B(?=(\d{3})+$)/g, ","));
}

export const signedAmount = (text, places) => (signOf(text) > 0 ? "+" : "") + amount(text, places);

/** A rate such as "0.0015" as "0.15%". */
export const percent = (rate, places) => `${amount(multiply(rate, "100"), places)}%`;

/** Rounded, as "1.25M". */
export const compact = (text) => COMPACT.format(text);

/** The class that colours a gain or a loss. */
export const trend = (text) => ["down", "", "up"][signOf(text) + 1];

/** Times are in UTC, as the candles and the tables are. */
export const dateTime = (ms) => (ms ? new Date(ms).toISOString().slice(0, 19).replace("T", " ") : NOTHING);
export const clock = (ms) => new Date(ms).toISOString().slice(11, 19);

/** "STOP_LOSS" as "Stop loss". */
export const words = (name) => name.charAt(0).toUpperCase() + name.slice(1).toLowerCase().replaceAll("_", " ");
