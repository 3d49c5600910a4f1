import { signed } from "../lib/api.js";
import { compare, isDecimal, subtract } from "../lib/decimal.js";
import { amount } from "../lib/format.js";
import { useLoad } from "../lib/loading.js";
import { html, useRef, useState } from "../lib/preact.js";
import { Code } from "../login/fields.js";
import { Badge, Button, confirm, Field, figure, Form, hash, Loaded, Page, Panel, Stat, toast, useFields } from "../ui/index.js";
import { Movements, WithNetwork } from "./networks.js";

const BLANK = { address: "", amount: "", totp: "" };
const STATUSES = {
  1: ["muted", "Cancelled"],
  2: ["warn", "In review"],
  3: ["down", "Rejected"],
  4: ["warn", "Processing"],
  5: ["down", "Failed"],
  6: ["up", "Completed"],
};

export default function WithdrawPage() {
  const totp = useLoad(() => signed("GET", "/sapi/v1/account/totp"));
  return html`<${Page} title="Withdraw" summary="From your spot wallet. The fee comes out of the amount.">
    <${WithNetwork}>
      ${(chosen) => html`
        <div class="columns">
          <${Panel} title="New withdrawal">
            <${Loaded} state=${totp}>${({ enrolled }) => html`<${Request} ...${chosen} needsCode=${enrolled} />`}<//>
          <//>
          <${Limits} ...${chosen} lacksCode=${totp.data?.enrolled === false} />
        </div>
        <${Movements} title="Withdrawals" path="/sapi/v1/capital/withdraw/history" columns=${columns} />
      `}
    <//>
  <//>`;
}

function Request({ network: { coin, network, withdrawFee, withdrawMin }, choice, reload, needsCode }) {
  const [fields, bind, change] = useFields(BLANK);
  const [sent, setSent] = useState(0); // A fresh form does not mark its blank fields as wrong.
  const ids = useRef(new Map()).current; // Terms keep their id until they succeed, so a repeat pays once.
  const terms = { coin, network, address: fields.address.trim(), amount: fields.amount };
  const isEnough = isDecimal(terms.amount) && compare(terms.amount, withdrawMin) >= 0;
  const arrives = isEnough ? `${amount(subtract(terms.amount, withdrawFee))} ${coin}` : null;
  async function withdraw() {
    if (!isEnough) throw new Error(`The smallest withdrawal is ${amount(withdrawMin)} ${coin}.`);
    const text = html`${arrives} will be sent on the ${network} network to <code>${terms.address}</code>, after a fee of
      ${" "}${amount(withdrawFee)} ${coin}. Once it is sent, it cannot be taken back.`;
    if (!(await confirm({ title: `Withdraw ${amount(terms.amount)} ${coin}?`, text, action: "Withdraw", danger: true }))) return;
    const name = JSON.stringify(terms);
    if (!ids.has(name)) ids.set(name, crypto.randomUUID());
    await apply({ ...terms, totp: fields.totp, withdrawOrderId: ids.get(name) });
    ids.delete(name);
    toast("Withdrawal requested");
    change(BLANK);
    setSent(sent + 1);
    reload();
  }
  return html`<${Form} key=${sent} label="Withdrawal" submit="Review withdrawal" onSubmit=${withdraw}>
    ${choice}
    <${Field} label="Address" required spellcheck=${false} ...${bind("address")} />
    <${Field} label="Amount" decimal required unit=${coin} hint=${arrives && `${arrives} will arrive`} ...${bind("amount")} />
    ${needsCode && html`<${Code} label="Authenticator code" ...${bind("totp")} />`}
  <//>`;
}

function apply(params) {
  return signed("POST", "/sapi/v1/capital/withdraw/apply", params).catch((error) => {
    if (!error.isPassing) throw error;
    throw new Error("It may or may not have been taken. Sending it again from this page, unchanged, cannot pay twice.");
  });
}

function Limits({ coin: { coin, free }, network, lacksCode }) {
  return html`<${Panel} title="Fee and limits">
    <dl class="stats">
      <${Stat} label="Available">${amount(free)} ${coin}<//>
      <${Stat} label="Fee">${amount(network.withdrawFee)}<//>
      <${Stat} label="Minimum">${amount(network.withdrawMin)}<//>
      <${Stat} label="Limit for a UTC day">${amount(network.withdrawMax)}<//>
    </dl>
    <p class="muted">A large withdrawal, or one to a new address, may wait. You can cancel it until it is signed.</p>
    ${!network.withdrawEnable && html`<p class="notice down">Withdrawals are paused, for the exchange or for this account.</p>`}
    ${lacksCode &&
    html`<p class="notice warn">
      <span>Only a sandbox pays out with no second factor. <a href="#/security">Turn yours on</a></span>
    </p>`}
  <//>`;
}

function columns(reload) {
  const canCancel = ({ status, txId }) => (status === 2 || status === 4) && !txId;
  const cancel = (id) => signed("POST", "/sapi/v1/capital/withdraw/cancel", { id }).then(reload);
  return [
    { title: "Time (UTC)", cell: ({ applyTime }) => html`<span class="muted">${applyTime}</span>` },
    { title: "Status", cell: ({ status }) => html`<${Badge} tone=${STATUSES[status][0]}>${STATUSES[status][1]}<//>` },
    { title: "Arrives", numeric: true, cell: (each) => `${amount(each.amount)} ${each.coin}` },
    figure("Fee", "transactionFee"),
    { title: "Why", cell: ({ info }) => html`<div class="prose muted">${info}</div>` },
    hash("To", "address"),
    hash("Transaction", "txId"),
    { title: "", numeric: true, cell: (each) => canCancel(each) && html`<${Button} look="small" onClick=${() => cancel(each.id)}>Cancel<//>` },
  ];
}
