import { html } from "../lib/preact.js";

export function Page({ title, summary, actions, children }) {
  return html`<div class="page">
    <header>
      <div><h1>${title}</h1>${summary && html`<p class="muted">${summary}</p>`}</div>
      <div class="row">${actions}</div>
    </header>
    ${children}
  </div>`;
}

/** `flush` leaves no padding, as for a table. */
export function Panel({ title, actions, flush, children }) {
  return html`<section class="panel" aria-label=${title}>
    ${title && html`<header><h2>${title}</h2><div class="row">${actions}</div></header>`}
    <div class=${flush ? "" : "padded stack"}>${children}</div>
  </section>`;
}

/** One figure, within `<dl class="stats">`. A `tone` is "up", "down", "warn" or "muted". */
export function Stat({ label, tone, children }) {
  return html`<div class="stat"><dt>${label}</dt><dd class=${tone}>${children}</dd></div>`;
}

export function Badge({ tone = "muted", children }) {
  return html`<span class="badge ${tone}">${children}</span>`;
}
