import { roundDown } from "../lib/decimal.js";
import { amount, compact, signedAmount, trend, words } from "../lib/format.js";
import { html, useState } from "../lib/preact.js";
import { useStore } from "../lib/store.js";
import { Badge, Field, Table, Tabs } from "../ui/index.js";

const KINDS = { all: "All", spot: "Spot", perpetual: "Perpetuals" };
const MAX_ROWS = 200;

export function MarketName({ market }) {
  return html`<span class="market-name">
    <span><strong>${market.base}</strong><span class="muted">/${market.quote}</span></span>
    ${market.isPerpetual && html`<${Badge} tone="warn">Perp<//>`}
    ${market.status !== "TRADING" && html`<${Badge} tone="down">${statusOf(market)}<//>`}
  </span>`;
}

function statusOf({ status }) {
  return { BREAK: "Auction", HALT: "Halted", PENDING_TRADING: "Closed" }[status] ?? words(status);
}

export function Change({ percent }) {
  if (!percent) return "–";
  const shown = roundDown(percent, "0.01");
  return html`<span class=${trend(shown)}>${signedAmount(shown, 2)}%</span>`;
}

const COLUMNS = [
  { title: "Market", cell: (row) => html`<a href="#/trade/${row.name}" aria-label=${row.name}><${MarketName} market=${row} /></a>` },
  { title: "Last price", numeric: true, cell: (row) => amount(row.last, row.pricePlaces) },
  { title: "24h change", numeric: true, cell: (row) => html`<${Change} percent=${row.change} />` },
  { title: "24h high", numeric: true, cell: (row) => amount(row.high, row.pricePlaces) },
  { title: "24h low", numeric: true, cell: (row) => amount(row.low, row.pricePlaces) },
  { title: "24h volume", numeric: true, cell: (row) => `${compact(row.volume ?? 0)} ${row.base}` },
  { title: "24h turnover", numeric: true, cell: (row) => `${compact(row.turnover ?? 0)} ${row.quote}` },
];

export function MarketList({ markets, tickers }) {
  const figures = useStore(tickers);
  const [kind, setKind] = useState("all");
  const [search, setSearch] = useState("");
  const rows = markets
    .filter((market) => kind === "all" || market.isPerpetual === (kind === "perpetual"))
    .filter((market) => market.name.includes(search.toUpperCase().replace(/[\s/]/g, "")))
    .slice(0, MAX_ROWS)
    .map((market) => ({ ...market, ...figures.get(market.name) }));
  return html`<div class="market-list">
    <div class="toolbar">
      <${Tabs} label="Kind of market" look="pills" tabs=${KINDS} value=${kind} onChange=${setKind} />
      <${Field} label="Search" type="search" value=${search} onChange=${setSearch} />
    </div>
    <${Table} label="Markets" columns=${COLUMNS} rows=${rows} rowKey=${(row) => row.name} empty="No such market is listed" />
  </div>`;
}
