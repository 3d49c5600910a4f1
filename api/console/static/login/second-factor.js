import { html, useState } from "../lib/preact.js";
import { Badge, Button, Dialog, Form, Panel, toast, useFields } from "../ui/index.js";
import { changeLogin, post } from "./calls.js";
import { Proof } from "./fields.js";

export function SecondFactor({ security, onChange }) {
  const isOn = security.has_totp;
  const [asked, setAsked] = useState(null); // An offer to turn it on, or `{}` to turn it off.
  const ask = async () => setAsked(isOn ? {} : await post("totp/offer"));
  return html`<${Panel} title="Second factor" actions=${html`<${Badge} tone=${isOn ? "up" : "warn"}>${isOn ? "On" : "Off"}<//>`}>
    <p class="muted">Asks for a code from an authenticator app to sign in, withdraw or make an API key.</p>
    <div class="row"><${Button} look=${isOn ? "" : "primary"} onClick=${ask}>${isOn ? "Turn off" : "Turn on"}<//></div>
    ${asked && html`<${Switch} offer=${asked} security=${security} onChange=${onChange} onClose=${() => setAsked(null)} />`}
  <//>`;
}

function Switch({ offer: { nonce, secret, qr_code }, security, onChange, onClose }) {
  const [proof, bind] = useFields({ password: "", code: "" });
  const state = nonce ? "on" : "off";
  async function submit() {
    await changeLogin(nonce ? "totp" : "totp/remove", { ...proof, nonce });
    toast(`The second factor is ${state}.`);
    onChange();
  }
  return html`<${Dialog} title="Turn the second factor ${state}" onClose=${onClose}>
    <${Form} submit="Confirm" tone=${nonce ? "primary" : "danger"} onSubmit=${submit} onCancel=${onClose}>
      <p class="muted">${nonce && "Scan this with an authenticator app, or type in the secret. "}Other browsers will be signed out.</p>
      ${nonce && html`<figure class="qr-code"><img src=${qr_code} alt="QR code of the secret" /><code>${secret}</code></figure>`}
      <${Proof} security=${{ ...security, has_totp: true }} bind=${bind} />
    <//>
  <//>`;
}
