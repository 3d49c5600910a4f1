// Columns that several tables share. Each shows the field of its row that `name` gives.

import { amount, dateTime } from "../lib/format.js";
import { html } from "../lib/preact.js";

export const assetColumn = { title: "Asset", cell: ({ asset }) => html`<strong>${asset}</strong>` };

export const figure = (title, name, places) => ({ title, numeric: true, cell: (row) => amount(row[name], places) });

export const time = (name) => ({ title: "Time (UTC)", cell: (row) => html`<span class="muted">${dateTime(row[name])}</span>` });

/** An address or a hash. It is cut short only by the style, so a copy has all of it. */
export const hash = (title, name) => ({ title, cell: (row) => html`<code class="hash" title=${row[name]}>${row[name] ?? "–"}</code>` });
