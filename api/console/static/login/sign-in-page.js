import { html, useEffect, useRef, useState } from "../lib/preact.js";
import { Button, Field, Form, Panel, Tabs, useFields } from "../ui/index.js";
import { changeLogin } from "./calls.js";
import { Entrance } from "./entrance.js";
import { Code, Password } from "./fields.js";

const CODE_NEEDED = 428;

export default function SignInPage() {
  const [kind, setKind] = useState("customer");
  return html`<${Entrance} title="Sign in">
    ${({ sandbox, sign_up }) => html`
      ${sandbox && html`<${Guest} />`}
      <${Panel}>
        <${Tabs} label="Who you are" tabs=${{ customer: "Customer", operator: "Operator or auditor" }} value=${kind} onChange=${setKind} />
        <${kind === "customer" ? Customer : Operator} />
      <//>
      ${sign_up && html`<p class="muted">New here? <a href="#/sign-up">Create an account</a></p>`}
    `}
  <//>`;
}

function Guest() {
  return html`<${Panel}>
    <h2>This is a sandbox</h2>
    <p class="muted">Trade spot and perpetuals with play money. No name or password is needed.</p>
    <${Button} look="primary" onClick=${() => changeLogin("sign-in/guest")}>Start with a funded account<//>
  <//>`;
}

function Customer() {
  const [values, bind] = useFields({ name: "", password: "", code: "" });
  const [needsCode, setNeedsCode] = useState(false);
  const step = useRef();
  useEffect(() => step.current?.querySelector("input").focus(), [needsCode]);
  async function signIn() {
    try {
      await changeLogin("sign-in", values);
    } catch (error) {
      if (error.status !== CODE_NEEDED) throw error;
      setNeedsCode(true);
    }
  }
  return html`<${Form} label="Sign in" submit="Sign in" onSubmit=${signIn}>
    <${Field} label="Name" autocomplete="username" autocapitalize="none" maxlength="64" required ...${bind("name")} />
    <${Password} ...${bind("password")} />
    ${needsCode && html`<div ref=${step}><${Code} ...${bind("code")} /></div>`}
  <//>`;
}

function Operator() {
  const [{ token }, bind] = useFields({ token: "" });
  const hint = html`From <code>tapeline operator create</code>. The owner can get a link from <code>tapeline console</code>.`;
  return html`<${Form} label="Sign in" submit="Sign in" onSubmit=${() => changeLogin("sign-in/operator", { token: token.trim() })}>
    <${Field} label="Token" type="password" hint=${hint} required ...${bind("token")} />
  <//>`;
}
