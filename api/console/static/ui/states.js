// What stands in for content that is on its way, absent or lost.

import { html } from "../lib/preact.js";

export function Loading() {
  return html`<div class="state" aria-busy="true"><span class="spinner" role="img" aria-label="Loading" /></div>`;
}

export function Empty({ title, children }) {
  return html`<div class="state"><strong>${title}</strong>${children}</div>`;
}

export function Failure({ error, retry }) {
  if (!error) return null;
  return html`<div class="notice down" role="alert">
    <span>${error.message}</span>
    ${retry && html`<button type="button" class="button small" onClick=${retry}>Try again</button>`}
  </div>`;
}

/** Shows a `useLoad`. The child is a function of its data, which stays while a reload fails. */
export function Loaded({ state: { data, error, reload }, children }) {
  if (data === undefined && !error) return html`<${Loading} />`;
  return html`<${Failure} error=${error} retry=${reload} />${data !== undefined && children(data)}`;
}
