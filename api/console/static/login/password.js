import { html, useState } from "../lib/preact.js";
import { Badge, Button, Dialog, Form, Panel, toast, useFields } from "../ui/index.js";
import { changeLogin } from "./calls.js";
import { NewPassword, Proof } from "./fields.js";

export function PasswordPanel({ security, onChange }) {
  const [isOpen, setOpen] = useState(false);
  if (!security.has_password) {
    return html`<${Panel} title="Password" actions=${html`<${Badge}>Guest<//>`}>
      <p class="muted">A guest has no password, and cannot come back after signing out. Its API keys go on working.</p>
    <//>`;
  }
  return html`<${Panel} title="Password">
    <p class="muted">Changing it signs out every other browser. API keys go on working.</p>
    <div class="row"><${Button} onClick=${() => setOpen(true)}>Change password<//></div>
    ${isOpen && html`<${Change} security=${security} onChange=${onChange} onClose=${() => setOpen(false)} />`}
  <//>`;
}

function Change({ security, onChange, onClose }) {
  const [{ again, ...terms }, bind] = useFields({ password: "", code: "", new_password: "", again: "" });
  async function change() {
    if (terms.new_password !== again) throw new Error("The two new passwords differ.");
    await changeLogin("password", terms);
    toast("Your password is changed.");
    onChange();
  }
  return html`<${Dialog} title="Change password" onClose=${onClose}>
    <${Form} submit="Change" onSubmit=${change} onCancel=${onClose}>
      <${Proof} security=${security} bind=${bind} />
      <${NewPassword} label="New password" ...${bind("new_password")} />
      <${NewPassword} label="New password again" hint=${null} ...${bind("again")} />
    <//>
  <//>`;
}
