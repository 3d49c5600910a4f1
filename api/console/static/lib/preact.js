// Preact, with `html` for templates. A value put in a template is text, never markup.

import htm from "../vendor/htm.js";
import { h } from "../vendor/preact.js";

export * from "../vendor/hooks.js";
export { render } from "../vendor/preact.js";
export const html = htm.bind(h);
