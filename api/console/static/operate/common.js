// What the operator's pages share.

import { admin } from "../lib/api.js";
import { useLoad } from "../lib/loading.js";
import { html, useState } from "../lib/preact.js";
import { useUser } from "../session.js";
import { Button, confirm, Dialog, Field, Form, Pager, toast } from "../ui/index.js";

export const useAdmin = (path, everyMs = 3000) => useLoad(() => admin("GET", path), [path], { everyMs });

/** Whether the operator has one of these roles. An owner has them all. */
export function useMay(...roles) {
  return (useUser()?.roles ?? []).some((role) => role === "owner" || roles.includes(role));
}

/** Says what will happen, and if the operator agrees makes the `call`. Gives whether it was made. */
export async function askFirst({ title, text, action, danger = true, call, done }) {
  if (!(await confirm({ title, action, danger, text: html`<${Consequence}>${text}<//>` }))) return false;
  await admin(...call);
  toast(done);
  return true;
}

function Consequence({ children }) {
  return html`<div class="stack consequence">
    <div>${children}</div>
    <small class="muted">This is logged under your name, ${useUser()?.name}.</small>
  </div>`;
}

/** A button that asks first. It takes the terms of `askFirst`. */
export function Act({ look = "small", then, children, ...terms }) {
  return html`<${Button} look=${look} onClick=${async () => (await askFirst(terms)) && then()}>${children}<//>`;
}

/** The same, where the log takes a reason. `call` is a function of it. */
export function ActWithReason({ look = "small", title, text, action, danger = true, call, done, then, children }) {
  const [reason, setReason] = useState(null);
  const close = () => setReason(null);
  async function submit() {
    await admin(...call(reason));
    toast(done);
    close();
    then();
  }
  return html`<${Button} look=${look} onClick=${() => setReason("")}>${children}<//>
    ${reason !== null &&
    html`<${Dialog} title=${title} onClose=${close}>
      <${Form} label=${title} submit=${action} tone=${danger ? "danger" : "primary"} onSubmit=${submit} onCancel=${close}>
        <${Consequence}>${text}<//>
        <${Field} label="Reason" value=${reason} onChange=${setReason} />
      <//>
    <//>`}`;
}

export function AccountLink({ account }) {
  const maySee = useMay("viewer", "auditor", "accounts");
  if (!account) return "–";
  return maySee ? html`<a href="#/operate/accounts/${account}">Account ${account}</a>` : `Account ${account}`;
}

/** A bar that is `share` full, with a mark at `target`. Both are from 0 to 1. */
export function Meter({ label, share, target, tone = "up" }) {
  const place = (part) => `${Math.min(100, Math.max(0, 100 * part || 0))}%`;
  return html`<div class="meter ${tone}" role="meter" aria-label=${label} aria-valuenow=${parseInt(place(share))}>
    <span style=${{ width: place(share) }} />
    ${target !== undefined && html`<i style=${{ left: place(target) }} />`}
  </div>`;
}

export function TurnedOff({ title, command, children }) {
  return html`<div class="panel state turned-off"><h2>${title}</h2><p>${children}</p><pre>${command}</pre></div>`;
}

/** Pages by a cursor. Gives the cursor, and a function from the next one, if any, to the buttons. */
export function usePages(first) {
  const [cursors, setCursors] = useState([first]);
  const buttons = (next) =>
    Boolean(next || cursors.length > 1) &&
    html`<div class="row end pager">
      <${Pager} titles=${["Previous", "Next"]} onBack=${cursors.length > 1 && (() => setCursors(cursors.slice(0, -1)))}
        onForward=${next && (() => setCursors([...cursors, next]))} />
    </div>`;
  return [cursors.at(-1), buttons];
}

export const PAGE_ROWS = 25;

/** The `key` of the last of these rows, if they fill a page. */
export const cursorAfter = (rows, key) => rows[PAGE_ROWS - 1]?.[key];
