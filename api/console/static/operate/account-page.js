import { amount } from "../lib/format.js";
import { html } from "../lib/preact.js";
import { assetColumn, figure, Loaded, Page, Panel, Stat, TablePanel } from "../ui/index.js";
import { FuturesWallet, Keys, Orders, Positions } from "./account-panels.js";
import { Act, useAdmin, useMay } from "./common.js";
import { TermsForm } from "./terms-form.js";

const BALANCES = [
  assetColumn,
  figure("Available", "available"),
  figure("Held", "held"),
];
const SETTINGS = [
  { name: "tier", label: "Rate limits", options: ["standard", "market-maker"] },
  { name: "fee_tier", label: "Fee tier", hint: "0 to 31" },
  { name: "level", label: "Level", hint: "Sets its daily withdrawal limits" },
  { name: "trade_group", label: "Trade group", hint: "Its accounts never trade with each other" },
];

export default function AccountPage({ account }) {
  const path = `/accounts/${account}`;
  const detail = useAdmin(path);
  const mayChange = useMay("accounts");
  const buttons = mayChange && detail.data && html`<${Buttons} path=${path} detail=${detail.data} then=${detail.reload} />`;
  return html`<${Page} title="Account ${account}" summary=${html`<a href="#/operate/accounts">All accounts</a>`} actions=${buttons}>
    <${Loaded} state=${detail}>
      ${(shown) => html`
        <${Panel}>
          <dl class="stats spread">
            <${Stat} label="State" tone=${shown.frozen ? "down" : "up"}>${shown.frozen ? "Frozen" : "Active"}<//>
            <${Stat} label="Signs in as">${shown.name ?? "–"}<//>
            <${Stat} label="Open orders">${amount(shown.open_orders)}<//>
            <${Stat} label="Second factor">${shown.has_totp ? "On" : "Off"}<//>
          </dl>
        <//>
        <div class="columns">
          <div class="stack">
            <${TablePanel} title="Spot balances" columns=${BALANCES} rows=${shown.balances} empty="No funds" />
            <${FuturesWallet} path=${path} />
          </div>
          <${Panel} title="Settings">
            <${TermsForm} subject="account ${account}" mayChange=${mayChange} warning="A new trade group cancels the account's open orders."
              groups=${{ "": SETTINGS.map((term) => ({ ...term, value: String(shown[term.name]) })) }}
              call=${(texts) => ["PATCH", path, texts]} then=${detail.reload} />
          <//>
        </div>
        <${Positions} path=${path} />
        <${Orders} path=${path} />
        ${mayChange && html`<${Keys} path=${path} />`}
      `}
    <//>
  <//>`;
}

function Buttons({ path, detail: { account, frozen, open_orders, has_totp }, then }) {
  const [isOwner, verb] = [useMay(), frozen ? "Unfreeze" : "Freeze"];
  const effect = frozen
    ? "It can trade, transfer and withdraw again. Its cancelled orders do not come back."
    : `Its open orders, now ${open_orders}, are cancelled. It cannot trade, transfer or withdraw. Its positions stay, pay funding and can be liquidated.`;
  return html`
    ${isOwner && has_totp &&
    html`<${Act} look="" title="Reset the second factor of account ${account}?" action="Reset" done="The second factor is off."
      text="No code is asked of this account until it enrols another authenticator. Be sure of who is asking."
      call=${["DELETE", `${path}/totp`]} then=${then}>Reset second factor<//>`}
    ${open_orders > 0 &&
    html`<${Act} look="" title="Cancel every order of account ${account}?" action="Cancel orders" done="The orders are cancelled."
      text="Its open orders in every market, now ${open_orders}, are cancelled, stops included. It can place new ones."
      call=${["DELETE", `${path}/orders`]} then=${then}>Cancel orders<//>`}
    <${Act} look=${frozen ? "primary" : "danger"} danger=${!frozen} title="${verb} account ${account}?" text=${effect} action=${verb}
      call=${["PATCH", path, { frozen: !frozen }]} done="Account ${account} is ${frozen ? "active" : "frozen"}." then=${then}>${verb}<//>
  `;
}
