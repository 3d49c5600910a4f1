// An account's futures, positions, orders and keys. `path` is the account's in the admin API.

import { placesOf } from "../lib/decimal.js";
import { amount, words } from "../lib/format.js";
import { html, useState } from "../lib/preact.js";
import { assetColumn, Badge, figure, gain, Loaded, Panel, plain, sideColumn, Table, TablePanel, Tabs, time } from "../ui/index.js";
import { Act, useAdmin } from "./common.js";

const ORDER_TABS = { open: "Open", past: "History" };
const MAX_ORDERS = 100;

const FUTURES = [
  assetColumn,
  figure("Balance", "balance"),
  figure("Available", "available"),
];
const POSITIONS = [
  { title: "Market", cell: (row) => html`${row.symbol} ${row.liquidating && html`<${Badge} tone="down">Liquidating<//>`}` },
  { title: "Margin", cell: (row) => `${row.isolated ? "Isolated" : "Cross"} ${row.leverage}×` },
  { title: "Size", numeric: true, cell: (row) => gain(row.size) },
  { title: "Entry", numeric: true, cell: (row) => amount(row.entry_price, placesOf(row.mark) + 2) },
  figure("Mark", "mark"),
  figure("Liquidation", "liquidation_price"),
  figure("Equity", "equity", 2),
  figure("Maintenance", "maintenance_margin", 2),
  { title: "Unrealised", numeric: true, cell: (row) => gain(row.unrealised_profit, 2) },
];
const ORDERS = [
  time("placed_ms", "Placed (UTC)"),
  { title: "Order", cell: (row) => html`<span title=${row.client_id}>${row.id}</span>` },
  plain("Market", "symbol"),
  sideColumn,
  { title: "Type", cell: (row) => words(row.type) },
  figure("Price", "price"),
  figure("Stop", "stop_price"),
  figure("Quantity", "quantity"),
  figure("Filled", "filled"),
  { title: "Status", cell: (row) => words(row.status) },
];

export function FuturesWallet({ path }) {
  return html`<${TablePanel} title="Futures wallet" columns=${FUTURES} state=${useAdmin(`${path}/futures`)} empty="No funds" />`;
}

export function Positions({ path }) {
  return html`<${TablePanel} title="Positions" cards columns=${POSITIONS} state=${useAdmin(`${path}/positions`)} empty="No open positions" />`;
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
    plain("Issued by", "issued_by"),
    {
      title: "Action",
      numeric: true,
      cell: (key) => html`<${Act} title="Revoke this key?" action="Revoke" done="The key is revoked."
        text="${start(key)} stops working at once, for good. The account's orders stay open."
        call=${["DELETE", `/keys/${key.api_key}`]} then=${keys.reload}>Revoke<//>`,
    },
  ];
  return html`<${TablePanel} title="API keys" cards columns=${columns} state=${keys} rowKey=${(key) => key.api_key} empty="No keys" />`;
}
