import { useLoad } from "../lib/loading.js";
import { html, useState } from "../lib/preact.js";
import { useUser } from "../session.js";
import { Loaded, Page } from "../ui/index.js";
import { read } from "./calls.js";
import { Keys } from "./keys.js";
import { Logins } from "./logins.js";
import { PasswordPanel } from "./password.js";
import { SecondFactor } from "./second-factor.js";

export default function SecurityPage() {
  const { kind, name, account, roles } = useUser();
  return html`<${Page} title="Security" summary="${name} · ${account ? `account ${account}` : roles.join(", ")}">
    <${kind === "trader" ? CustomerSecurity : Logins} />
  <//>`;
}

function CustomerSecurity() {
  const [changes, setChanges] = useState(0);
  const onChange = () => setChanges(changes + 1);
  const loading = useLoad(() => read("security"), [changes]);
  return html`<${Loaded} state=${loading}>
    ${(security) => html`
      <div class="columns">
        <${SecondFactor} security=${security} onChange=${onChange} />
        <${PasswordPanel} security=${security} onChange=${onChange} />
      </div>
      <${Keys} security=${security} />
      <${Logins} />
    `}
  <//>`;
}
