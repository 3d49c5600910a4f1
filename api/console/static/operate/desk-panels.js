// The parts of the desk's report.

import { add } from "../lib/decimal.js";
import { amount, percent, signedAmount, trend, words } from "../lib/format.js";
import { html } from "../lib/preact.js";
import { Badge, figure, gain, Panel, plain, sideColumn, Table, TablePanel } from "../ui/index.js";
import { AccountLink, Meter } from "./common.js";

const age = (seconds) => (seconds === null ? "–" : `${seconds.toFixed(1)} s`);
const size = (title, name) => ({ title, numeric: true, cell: (row) => signedAmount(row[name]) });

const ACCOUNTS = [
  { title: "Account", cell: (row) => words(row.name) },
  { title: "New risk", cell: (row) => html`<${Badge} tone=${row.takes_new_risk ? "up" : "down"}>${row.takes_new_risk ? "Taken" : "Refused"}<//>` },
  figure("Equity", "equity", 2),
  figure("Margin used", "margin_used", 2),
  { title: "Equity over margin", numeric: true, cell: (row) => (row.margin_ratio ? percent(row.margin_ratio) : "–") },
  { title: "Reported", numeric: true, cell: (row) => (row.age_s === null ? "Never" : `${age(row.age_s)} ago`) },
];
const ORDERS = [
  plain("Order", "id"),
  { title: "For", cell: (row) => (row.account ? html`<${AccountLink} account=${row.account} />` : `The ${row.venue_account} account`) },
  plain("Market", "symbol"),
  sideColumn,
  figure("Price", "price"),
  figure("Quantity", "quantity"),
  figure("Filled", "filled"),
  { title: "Age", numeric: true, cell: (row) => age(row.age_s) },
];

export function Exposure({ markets, asset }) {
  const columns = [
    { title: "Market", cell: (row) => html`<a href="#/operate/listings/${row.symbol}">${row.symbol}</a>` },
    size("Users' net", "users_net"),
    figure(`Exposure, ${asset}`, "exposure", 0),
    { title: "Hedge ratio", numeric: true, cell: (row) => percent(row.hedge_ratio) },
    size("Hedge held", "hedge_held"),
    size("Wanted", "hedge_wanted"),
    size("Due now", "hedge_due"),
    size("Routed", "routed_net"),
    { title: "Quote", numeric: true, cell: (row) => (row.quote_stale ? html`<${Badge} tone="down">Stale<//>` : age(row.quote_age_s)) },
    { title: "Profit", numeric: true, cell: (row) => gain(add(...Object.values(row.profit)), 2) },
  ];
  return html`<${TablePanel} title="Exposure and hedges" label="Exposure" columns=${columns} rows=${markets} />`;
}

export function Limits({ limits }) {
  return html`<${Panel} title="Limits">
    ${limits.map(({ name, used, limit }) => {
      const share = Number(used) / Number(limit);
      return html`<div class="gauge">
        <div class="row between"><span>${words(name)}</span><span>${amount(used, 0)} <span class="muted">of ${amount(limit)}</span></span></div>
        <${Meter} label=${words(name)} share=${share} tone=${share >= 1 ? "down" : share >= 0.8 ? "warn" : "up"} />
      </div>`;
    })}
  <//>`;
}

export function Profit({ profit, asset }) {
  const largest = Math.max(...Object.values(profit).map(Math.abs));
  return html`<${Panel} title="Profit by source, ${asset}">
    ${Object.entries(profit).map(
      ([source, value]) => html`<div class="gauge">
        <div class="row between"><span>${words(source)}</span>${gain(value, 2)}</div>
        <${Meter} label=${words(source)} share=${Math.abs(value) / largest} tone=${trend(value)} />
      </div>`,
    )}
  <//>`;
}

export function VenueAccounts({ accounts }) {
  return html`<${TablePanel} title="Margin at the venue" label="Venue accounts" columns=${ACCOUNTS} rows=${accounts} />`;
}

/** Its height is fixed, or the form below would move each time that an order came or went. */
export function VenueOrders({ orders }) {
  return html`<${Panel} title="Orders at the venue" flush>
    <div class="steady-height"><${Table} label="Orders at the venue" columns=${ORDERS} rows=${orders} empty="Every order has had its answer" /></div>
  <//>`;
}
