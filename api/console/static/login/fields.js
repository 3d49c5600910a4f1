import { html } from "../lib/preact.js";
import { Field } from "../ui/index.js";

export const Password = (rest) =>
  html`<${Field} label="Password" type="password" autocomplete="current-password" maxlength="256" required ...${rest} />`;

export const NewPassword = (rest) =>
  html`<${Password} autocomplete="new-password" minlength="12" hint="At least 12 characters" ...${rest} />`;

export const Code = (rest) =>
  html`<${Field} label="Code" hint="From your authenticator app. Each serves once." autocomplete="one-time-code"
    inputmode="numeric" pattern="[0-9]{6}" title="Six digits" maxlength="6" required ...${rest} />`;

/** Whichever of a password and a code the account has. */
export function Proof({ security, bind }) {
  return html`
    ${security.has_password && html`<${Password} ...${bind("password")} />`}
    ${security.has_totp && html`<${Code} ...${bind("code")} />`}
  `;
}
