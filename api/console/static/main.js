import { Frame } from "./frame.js";
import { html, render } from "./lib/preact.js";
import { renew } from "./session.js";

await renew().catch(() => {}); // An exchange that is starting is shown as such, signed out.
render(html`<${Frame} />`, document.body);
