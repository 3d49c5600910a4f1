// Columns and cells that several tables share. A column shows the field of its row that `name` gives.

import { amount, dateTime, signedAmount, trend, words } from "../lib/format.js";
import { html } from "../lib/preact.js";

export const gain = (text, places) => html`<span class=${trend(text)}>${signedAmount(text, places)}</span>`;
export const buyOrSell = (side) => html`<span class=${words(side) === "Buy" ? "up" : "down"}>${words(side)}</span>`;

export const assetColumn = { title: "Asset", cell: ({ asset }) => html`<strong>${asset}</strong>` };
export const sideColumn = { title: "Side", cell: ({ side }) => buyOrSell(side) };

export const plain = (title, name) => ({ title, cell: (row) => row[name] || "–" });
export const figure = (title, name, places) => ({ title, numeric: true, cell: (row) => amount(row[name], places) });
export const time = (name, title = "Time (UTC)") => ({ title, cell: (row) => html`<span class="muted">${dateTime(row[name])}</span>` });

/** An address or a hash. It is cut short only by the style, so a copy has all of it. */
export const hash = (title, name) => ({ title, cell: (row) => html`<code class="hash" title=${row[name]}>${row[name] ?? "–"}</code>` });
