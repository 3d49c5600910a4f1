import { dateTime } from "../lib/format.js";
import { useLoad } from "../lib/loading.js";
import { html } from "../lib/preact.js";
import { Badge, Button, confirm, plain, TablePanel } from "../ui/index.js";
import { changeLogin, read } from "./calls.js";

const REFRESH_MS = 15_000;
// In this order, since each browser also claims to be those after it.
const BROWSERS = { "Edg/": "Edge", "Firefox/": "Firefox", "Chrome/": "Chrome", "Safari/": "Safari" };
const SYSTEMS = { Android: "Android", iPhone: "iPhone", iPad: "iPad", Windows: "Windows", Macintosh: "macOS", Linux: "Linux" };

export function Logins() {
  const logins = useLoad(() => read("logins"), [], { everyMs: REFRESH_MS });
  async function revoke({ id }) {
    await changeLogin("logins/revoke", { id });
    logins.reload();
  }
  async function revokeAll() {
    const question = { title: "Sign out everywhere?", text: "This browser is signed out too.", action: "Sign out everywhere" };
    if (await confirm({ ...question, danger: true })) await changeLogin("logins/revoke-all");
  }
  const columns = [
    { title: "Browser", cell: (login) => html`<span title=${login.browser}>${described(login.browser)}</span>` },
    plain("Address", "address"),
    { title: "Signed in", cell: (login) => dateTime(login.started_ms) },
    { title: "Expires", cell: (login) => dateTime(login.expires_ms) },
    {
      title: "",
      numeric: true,
      cell: (login) =>
        login.is_current
          ? html`<${Badge} tone="up">This browser<//>`
          : html`<${Button} look="small" onClick=${() => revoke(login)}>Revoke<//>`,
    },
  ];
  const actions = html`<${Button} look="small" onClick=${revokeAll}>Sign out everywhere<//>`;
  return html`<${TablePanel} title="Logins" actions=${actions} cards columns=${columns} state=${logins} rowKey=${(login) => login.id} />`;
}

function described(agent) {
  const among = (names) => names[Object.keys(names).find((mark) => agent.includes(mark))];
  return [among(BROWSERS), among(SYSTEMS)].filter(Boolean).join(" on ") || agent.slice(0, 40) || "Unknown";
}
