// An account's futures, positions, orders and keys. `path` is the account's in the admin API.

import { placesOf } from "../lib/decimal.js";
import { amount, dateTime, signedAmount, trend, words } from "../lib/format.js";
import { html, useState } from "../lib/preact.js";
import { Badge, Loaded, Panel, Table, Tabs } from "../ui/index.js";
import { Act, useAdmin } from "./common.js";

const ORDER_TABS = { open: "Open", past: "History" };
const MAX_ORDERS = 100;

const FUTURES = [
  { title: "Asset", cell: (row) => row.asset },
  { title: "Balance", numeric: true, cell: (row) => amount(row.balance) },
  { title: "Available", numeric: true, cell: (row) => amount(row.available) },
];
const POSITIONS = [
  { title: "Market", cell: (row) => html`${row.symbol} ${row.liquidating && html`<${Badge} tone="down">Liquidating<//>`}` },
  { title: "Margin", cell: (row) => `${row.isolated ? "Isolated" : "Cross"} ${row.leverage}×` },
  { title: "Size", numeric: true, cell: (row) => html`<span class=${trend(row.size)}>${signedAmount(row.size)}</span>` },
  { title: "Entry", numeric: true, cell: (row) => amount(row.entry_price, placesOf(row.mark) + 2) },
  { title: "Mark", numeric: true, cell: (row) => amount(row.mark) },
  { title: "Liquidation", numeric: true, cell: (row) => amount(row.liquidation_price) },
  { title: "Equity", numeric: true, cell: (row) => amount(row.equity, 2) },
  { title: "Maintenance", numeric: true, cell: (row) => amount(row.maintenance_margin, 2) },
  { title: "Unrealised", numeric: true, cell: ({ unrealised_profit: profit }) => html`<span class=${trend(profit)}>${signedAmount(profit, 2)}</span>` },
];
const ORDERS = [
  { title: "Placed, UTC", cell: (row) => dateTime(row.placed_ms) },
  { title: "Order", cell: (row) => html`<span title=${row.client_id}>${row.id}</span>` },
  { title: "Market", cell: (row) => row.symbol },
  { title: "Side", cell: (row) => html`<span class=${row.side === "buy" ? "up" : "down"}>${words(row.side)}</span>` },
  { title: "Type", cell: (row) => words(row.type) },
  { title: "Price", numeric: true, cell: (row) => amount(row.price) },
  { title: "Stop", numeric: true, cell: (row) => amount(row.stop_price) },
  { title: "Quantity", numeric: true, cell: (row) => amount(row.quantity) },
  { title: "Filled", numeric: true, cell: (row) => amount(row.filled) },
  { title: "Status", cell: (row) => words(row.status) },
];

export function FuturesWallet({ path }) {
  return html`<${Panel} title="Futures wallet" flush>
    <${Loaded} state=${useAdmin(`${path}/futures`)}>
      ${(rows) => html`<${Table} label="Futures wallet" columns=${FUTURES} rows=${rows} empty="No funds" />`}
    <//>
  <//>`;
}

export function Positions({ path }) {
  return html`<${Panel} title="Positions" flush>
    <${Loaded} state=${useAdmin(`${path}/positions`)}>
      ${(rows) => html`<${Table} cards label="Positions" columns=${POSITIONS} rows=${rows} empty="No open positions" />`}
    <//>
  <//>`;
}

export function Orders({ path }) {
  const [tab, setTab] = useState("open");
  const orders = useAdmin(`${path}/orders?past=${tab === "past"}&limit=${MAX_ORDERS}`, tab === "past" ? 15_000 : 3000);
  const tabs = html`${orders.data?.length === MAX_ORDERS && html`<small class="muted">The newest ${MAX_ORDERS}</small>`}
    <${Tabs} label="Which orders" look="pills" tabs=${ORDER_TABS} value=${tab} onChange=${setTab} />`;
  return html`<${Panel} title="Orders" actions=${tabs} flush>
    <${Loaded} state=${orders}>
      ${(rows) => html`<div class="capped"><${Table} label="Orders" columns=${ORDERS} rows=${rows} empty="No orders" /></div>`}
    <//>
  <//>`;
}

export function Keys({ path }) {
  const keys = useAdmin(`${path}/keys`);
  const start = (key) => `${key.api_key.slice(0, 16)}…`;
  const columns = [
    { title: "Key", cell: (key) => html`<code>${start(key)}</code>` },
    { title: "May", cell: (key) => key.permissions.join(", ") || "Nothing" },
    { title: "From", cell: (key) => key.allowed_networks.join(", ") || "Any address" },
    { title: "Issued by", cell: (key) => key.issued_by || "–" },
    {
      title: "Action",
      numeric: true,
      cell: (key) => html`<${Act} title="Revoke this key?" action="Revoke" done="The key is revoked."
        text="${start(key)} stops working at once, for good. The account's orders stay open."
        call=${["DELETE", `/keys/${key.api_key}`]} then=${keys.reload}>Revoke<//>`,
    },
  ];
  return html`<${Panel} title="API keys" flush>
    <${Loaded} state=${keys}>${(rows) => html`<${Table} cards label="API keys" columns=${columns} rows=${rows} rowKey=${(key) => key.api_key} empty="No keys" />`}<//>
  <//>`;
}
