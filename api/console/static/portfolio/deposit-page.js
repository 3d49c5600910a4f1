import { signed } from "../lib/api.js";
import { amount } from "../lib/format.js";
import { useLoad } from "../lib/loading.js";
import { html } from "../lib/preact.js";
import { Badge, Button, hash, Loaded, Page, Panel, plain, time, toast } from "../ui/index.js";
import { renderSVG } from "../vendor/uqr.js";
import { Movements, WithNetwork } from "./networks.js";

const STATUSES = { 0: ["warn", "Confirming"], 1: ["up", "Credited"], 2: ["down", "Reversed by the chain"] };
const COLUMNS = [
  time("insertTime"),
  { title: "Amount", numeric: true, cell: (deposit) => `${amount(deposit.amount)} ${deposit.coin}` },
  { title: "Status", cell: ({ status }) => html`<${Badge} tone=${STATUSES[status][0]}>${STATUSES[status][1]}<//>` },
  { title: "Confirmations", numeric: true, cell: (deposit) => deposit.confirmTimes },
  plain("Network", "network"),
  hash("Transaction", "txId"),
];

export default function DepositPage() {
  return html`<${Page} title="Deposit" summary="Your address on each network is yours for good.">
    <${WithNetwork}>
      ${({ network, choice }) => html`
        <${Panel} title="Your address"><div class="narrow">${choice}</div><${Address} ...${network} /><//>
        <${Movements} title="Deposits" path="/sapi/v1/capital/deposit/hisrec" columns=${() => COLUMNS} />
      `}
    <//>
  <//>`;
}

function Address({ coin, network, minConfirm, contractAddress }) {
  const given = useLoad(() => signed("GET", "/sapi/v1/capital/deposit/address", { coin, network }), [coin, network]);
  return html`<${Loaded} state=${given}>
    ${({ address }) => html`<div class="address">
      <img src="data:image/svg+xml,${encodeURIComponent(renderSVG(address, { ecc: "M", border: 4 }))}" alt="The address as a QR code" />
      <div class="stack">
        <div class="row">
          <output class="mono" aria-label="Deposit address">${address}</output>
          <${Button} look="small" onClick=${() => navigator.clipboard.writeText(address).then(() => toast("Address copied"))}>Copy<//>
        </div>
        <p class="muted">A deposit is credited to your spot wallet after ${minConfirm} confirmations.</p>
        ${contractAddress && html`<p class="muted">The token's contract is <code>${contractAddress}</code>.</p>`}
        <p class="notice warn">Send only ${coin}, and only on the ${network} network. Anything else may be lost.</p>
      </div>
    </div>`}
  <//>`;
}
