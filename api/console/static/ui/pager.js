import { html } from "../lib/preact.js";

/** A way that has no function is closed. Unlike a `Button`, these take every one of several quick clicks. */
export function Pager({ onBack, onForward, titles: [back, forward] = ["Newer", "Older"] }) {
  const button = (title, go) => html`<button type="button" class="button small" disabled=${!go} onClick=${go || null}>${title}</button>`;
  return [button(back, onBack), button(forward, onForward)];
}
