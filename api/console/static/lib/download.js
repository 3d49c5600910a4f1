// Files made in the page.

import { isDecimal } from "./decimal.js";

export function download(name, text, type) {
  const href = URL.createObjectURL(new Blob([text], { type }));
  Object.assign(document.createElement("a"), { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 10_000);
}

/** `header` and each of the `rows` are arrays. */
export function downloadCsv(name, header, rows) {
  download(name, [header, ...rows].map((row) => `${row.map(cell).join(",")}\r\n`).join(""), "text/csv");
}

/** A spreadsheet would run text that starts like a formula, unless an apostrophe comes first. */
function cell(value) {
  const text = typeof value === "object" && value !== null ? JSON.stringify(value) : String(value ?? "");
  if (isDecimal(text)) return text;
  return `"${/^(\s*[=+\-@＝＋－＠]|[\t\r\n])/.test(text) ? "'" : ""}${text.replaceAll('"', '""')}"`;
}
