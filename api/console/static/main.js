import { Frame } from "./frame.js";
import { html, render } from "./lib/preact.js";
import { renew } from "./session.js";

const RETRY_MS = 3000;

// An exchange that is starting may not know the login yet, so until it does the page is signed out.
const learnUser = () => renew().catch(() => void setTimeout(learnUser, RETRY_MS));

await learnUser();
render(html`<${Frame} />`, document.body);
