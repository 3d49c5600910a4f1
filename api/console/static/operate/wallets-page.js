import { add, signOf } from "../lib/decimal.js";
import { amount, words } from "../lib/format.js";
import { html } from "../lib/preact.js";
import { Badge, Loaded, Page, Panel, Stat, TablePanel, time } from "../ui/index.js";
import { AccountLink, Meter, TurnedOff, useAdmin } from "./common.js";

const PAYMENTS = [
  time("signed_ms", "Signed (UTC)"),
  { title: "Purpose", cell: (row) => words(row.purpose) },
  { title: "Withdrawals", cell: (row) => row.withdrawals.join(", ") || "–" },
  { title: "Transaction", cell: (row) => html`<code>${row.hash}</code>` },
];
const DEBTS = [
  { title: "Account", cell: (row) => html`<${AccountLink} account=${row.account} />` },
  { title: "Owes", numeric: true, cell: (row) => `${amount(row.amount)} ${row.asset}` },
];

export default function WalletsPage() {
  const status = useAdmin("/status");
  const healthOf = ({ chain }) => status.data?.chains.find(({ name }) => name === chain) ?? {};
  return html`<${Page} title="Wallets" summary="What the exchange holds on each chain, as of the last confirmed block. A mark shows a wallet's target share.">
    <${Loaded} state=${useAdmin("/wallets")}>
      ${({ chains, debts }) =>
        chains.length
          ? html`${chains.map((chain) => html`<${Chain} key=${chain.chain} chain=${chain} health=${healthOf(chain)} />`)}
              <${TablePanel} title="Debts" columns=${DEBTS} rows=${debts} empty="No account owes for a deposit that its chain took back" />`
          : html`<${NoChains} />`}
    <//>
  <//>`;
}

export function NoChains() {
  return html`<${TurnedOff} title="No chain is configured" command="tapeline serve --data data --sandbox --evm http://127.0.0.1:8545">
    Deposits and withdrawals need one. Add a <code>[chains.NAME]</code> table to the configuration, as docs/custody.md describes, or point a sandbox at a local node:
  <//>`;
}

function Chain({ chain, health: { problem, lag_blocks } }) {
  const network = html`<${Badge} tone=${chain.is_public ? "up" : "muted"}>${chain.is_public ? "Public network" : "Test network"}<//>`;
  return html`<${Panel} title=${chain.chain} actions=${network}>
      ${problem && html`<div class="notice down sentence">${problem}</div>`}
      <dl class="stats spread">
        <${Stat} label="Scanned to block">${amount(chain.scan_height)}<//>
        <${Stat} label="Blocks behind" tone=${lag_blocks > 0 && "warn"}>${amount(problem ? null : lag_blocks)}<//>
        <${Stat} label="Deposit addresses">${amount(chain.deposit_addresses)}<//>
        <${Stat} label="Open payments">${chain.payments.length}<//>
      </dl>
      ${chain.holdings.map((holding) => html`<${Holding} ...${holding} />`)}
      <dl class="addresses">
        ${["hot", "warm", "cold"].map((wallet) => html`<dt class="muted">${words(wallet)}</dt><dd><code>${chain[wallet]}</code></dd>`)}
      </dl>
    <//>
    ${chain.payments.length > 0 &&
    html`<${TablePanel} title="Open payments on ${chain.chain}" label="Open payments" columns=${PAYMENTS} rows=${chain.payments} />`}`;
}

function Holding({ asset, balances, targets, hot_shortfall }) {
  const total = add(...Object.values(balances));
  const shareOf = (part) => Number(part) / Number(total) || 0;
  const rounded = (part) => `${(100 * shareOf(part)).toFixed(1)}%`;
  const isShort = signOf(hot_shortfall) > 0;
  return html`<div class="terms" role="group" aria-label="${asset} held">
    <h3>${amount(total)} ${asset} ${isShort && html`<${Badge} tone="down">Hot is short by ${amount(hot_shortfall)}<//>`}</h3>
    ${Object.entries(balances).map(
      ([wallet, held]) => html`<div class="gauge">
        <div class="row between"><span class="muted">${wallet === "deposits" ? "Not yet swept" : words(wallet)}</span><strong>${amount(held)}</strong></div>
        <${Meter} label="${words(wallet)} share" share=${shareOf(held)} target=${targets ? shareOf(targets[wallet]) : undefined} />
        <small class="muted">${rounded(held)}${targets && `, target ${rounded(targets[wallet])}`}</small>
      </div>`,
    )}
  </div>`;
}
