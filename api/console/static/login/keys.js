import { words } from "../lib/format.js";
import { useLoad } from "../lib/loading.js";
import { html, useState } from "../lib/preact.js";
import { Button, Checkbox, confirm, Dialog, Field, Form, TablePanel, toast, useFields } from "../ui/index.js";
import { post, read } from "./calls.js";
import { Proof } from "./fields.js";

const PERMISSIONS = ["read", "trade", "withdraw"];
const startOf = (key) => `${key.id.slice(0, 12)}…`;

export function Keys({ security }) {
  const keys = useLoad(() => read("keys"));
  const [isOpen, setOpen] = useState(false);
  async function revoke(key) {
    const text = `Whatever uses ${startOf(key)} stops working at once. Its open orders stay.`;
    if (!(await confirm({ title: "Revoke this API key?", text, action: "Revoke", danger: true }))) return;
    await post("keys/revoke", { id: key.id });
    keys.reload();
  }
  const columns = [
    { title: "Key", cell: (key) => html`<code>${startOf(key)}</code>` },
    { title: "May", cell: (key) => key.permissions.map(words).join(", ") },
    { title: "From", cell: (key) => key.allowed_networks.join(", ") || "Anywhere" },
    { title: "", numeric: true, cell: (key) => html`<${Button} look="small" onClick=${() => revoke(key)}>Revoke<//>` },
  ];
  const actions = html`<${Button} look="small" onClick=${() => setOpen(true)}>New API key<//>`;
  return html`<${TablePanel} title="API keys" actions=${actions} cards columns=${columns} state=${keys} rowKey=${(key) => key.id} empty="No API keys yet" />
    ${isOpen && html`<${NewKey} security=${security} onMade=${keys.reload} onClose=${() => setOpen(false)} />`}`;
}

function NewKey({ security, onMade, onClose }) {
  const [values, bind] = useFields({ read: true, trade: true, networks: "", password: "", code: "" });
  const [made, setMade] = useState(null);
  async function make() {
    const permissions = PERMISSIONS.filter((each) => values[each]);
    if (!permissions.length) throw new Error("Choose at least one permission.");
    const allowed_networks = values.networks.split(/[\s,]+/).filter(Boolean);
    setMade(await post("keys", { permissions, allowed_networks, password: values.password, code: values.code }));
    onMade();
  }
  const form = html`<${Form} submit="Create" onSubmit=${make} onCancel=${onClose}>
    <div class="row permissions" role="group" aria-label="Permissions">
      ${PERMISSIONS.map((each) => html`<${Checkbox} label=${words(each)} ...${bind(each)} />`)}
    </div>
    <${Field} label="Allowed networks" placeholder="Anywhere" hint="Such as 203.0.113.7, 198.51.100.0/24" ...${bind("networks")} />
    <${Proof} security=${security} bind=${bind} />
  <//>`;
  return html`<${Dialog} title="New API key" onClose=${onClose}>${made ? html`<${Made} ...${made} onClose=${onClose} />` : form}<//>`;
}

function Made({ api_key, secret, onClose }) {
  return html`
    <p class="notice warn">Save both now. They are not shown again.</p>
    <${Copied} label="API key" text=${api_key} />
    <${Copied} label="Secret" text=${secret} />
    <div class="row end"><${Button} look="primary" onClick=${onClose}>Done<//></div>
  `;
}

function Copied({ label, text }) {
  const copy = () => navigator.clipboard.writeText(text).then(() => toast(`${label} copied.`));
  return html`<div class="field" role="group" aria-label=${label}>
    <div class="row between muted">${label}<${Button} look="small" onClick=${copy}>Copy<//></div>
    <code>${text}</code>
  </div>`;
}
