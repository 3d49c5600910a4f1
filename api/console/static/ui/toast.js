import { html } from "../lib/preact.js";
import { Store, useStore } from "../lib/store.js";

const MAX_SHOWN = 3;
const SHOWN_MS = 5000;
const shown = new Store([]);

/** A passing message. The `tone` is "up", "down" or "warn". */
export function toast(text, tone = "up") {
  const message = { text, tone };
  shown.set([...shown.value, message].slice(-MAX_SHOWN));
  setTimeout(() => shown.set(shown.value.filter((each) => each !== message)), SHOWN_MS);
}

export function Toasts() {
  return html`<div class="toasts" role="log" aria-label="Messages">
    ${useStore(shown).map((each) => html`<div key=${each} class="toast ${each.tone}">${each.text}</div>`)}
  </div>`;
}
