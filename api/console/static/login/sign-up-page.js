import { html } from "../lib/preact.js";
import { Empty, Field, Form, Panel, useFields } from "../ui/index.js";
import { changeLogin } from "./calls.js";
import { Entrance } from "./entrance.js";
import { NewPassword } from "./fields.js";

export default function SignUpPage() {
  return html`<${Entrance} title="Create an account">
    ${({ sign_up }) => html`
      <${Panel}>${sign_up ? html`<${SignUp} />` : html`<${Empty} title="Sign-up is closed" />`}<//>
      <p class="muted">Have an account? <a href="#/sign-in">Sign in</a></p>
    `}
  <//>`;
}

function SignUp() {
  const [{ name, password, again }, bind] = useFields({ name: "", password: "", again: "" });
  async function signUp() {
    if (password !== again) throw new Error("The two passwords differ.");
    await changeLogin("sign-up", { name, password });
  }
  return html`<${Form} label="Create an account" submit="Create account" onSubmit=${signUp}>
    <${Field} label="Name" hint="3 to 64 letters, digits and . - _ @ +" autocomplete="username" autocapitalize="none"
      minlength="3" maxlength="64" required ...${bind("name")} />
    <${NewPassword} ...${bind("password")} />
    <${NewPassword} label="Password again" hint="Keep it safe: only the exchange's owner can reset it." ...${bind("again")} />
  <//>`;
}
