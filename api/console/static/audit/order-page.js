// Finds an order by its id, or among the latest that traded, and shows its life.

import { amount, words } from "../lib/format.js";
import { useLoad } from "../lib/loading.js";
import { html, useEffect, useState } from "../lib/preact.js";
import { navigate } from "../lib/router.js";
import { buyOrSell, Empty, Field, figure, Loaded, Page, Panel, plain, Search, sideColumn, Stat, TablePanel } from "../ui/index.js";
import { queryRecords } from "./query.js";
import { Timeline } from "./timeline.js";

const LATEST = `SELECT time, order_id, account, symbol, side, price, quantity FROM fills
  WHERE order_id > 0 ORDER BY sequence DESC, trade_id DESC LIMIT 20`;
const ORDER = `SELECT account, symbol, side, status, client_order_id FROM orders
  WHERE account = (SELECT any(account) FROM commands WHERE sequence = {id:Int64}) AND order_id = {id:Int64}`;
const LIFE = "SELECT * FROM order_life(order_id = {id:Int64}) ORDER BY sequence, stage, step, asset, what DESC";
const ID = "[0-9]{1,18}";

const LATEST_COLUMNS = [
  { title: "Order", cell: ({ order_id }) => html`<a href="#/trace/${order_id}">${order_id}</a>` },
  { title: "Time (UTC)", cell: ({ time }) => html`<span class="muted">${time.slice(0, 19)}</span>` },
  plain("Account", "account"),
  plain("Market", "symbol"),
  sideColumn,
  figure("Price", "price"),
  figure("Size", "quantity"),
];

export default function OrderPage({ id }) {
  const [wanted, setWanted] = useState(id);
  useEffect(() => setWanted(id), [id]);
  const search = html`<${Search} submit="Follow" onSubmit=${() => navigate(`/trace/${wanted}`)}>
    <${Field} label="Order id" required inputmode="numeric" pattern=${ID} value=${wanted} onChange=${setWanted} />
  <//>`;
  return html`<${Page} title=${id ? `Order ${id}` : "Follow an order"} actions=${search}
    summary="From its command, through its events and trades, to its owner's journal lines.">
    ${id ? html`<${Life} id=${id} />` : html`<${Latest} />`}
  <//>`;
}

function Latest() {
  const fills = useLoad(async () => (await queryRecords(LATEST)).records);
  return html`<${TablePanel} title="The latest fills" label="Latest fills" columns=${LATEST_COLUMNS} state=${fills} />`;
}

function Life({ id }) {
  const life = useLoad(() => loadLife(id), [id]);
  return html`<${Loaded} state=${life}>
    ${({ order, records, isCut }) => {
      if (!records.length) return html`<${Panel}><${Empty} title="No order has that id" /><//>`;
      return html`
        ${order && html`<${Summary} ...${order} />`}
        ${isCut && html`<p class="notice warn">These are its first ${amount(records.length)} steps. The view order_life has the rest.</p>`}
        <${Panel} title="Timeline"><${Timeline} steps=${records} /><//>
      `;
    }}
  <//>`;
}

function Summary({ account, symbol, side, status, client_order_id }) {
  return html`<${Panel}>
    <dl class="stats">
      <${Stat} label="Account">${account}<//>
      <${Stat} label="Market">${symbol}<//>
      <${Stat} label="Side">${buyOrSell(side)}<//>
      <${Stat} label="Status">${words(status)}<//>
      <${Stat} label="Client id"><code>${client_order_id || "–"}</code><//>
    </dl>
  <//>`;
}

/** An order that admission refused has a command, and no row in `orders`. */
async function loadLife(id) {
  if (!new RegExp(`^${ID}$`).test(id)) return { records: [] };
  const [orders, life] = await Promise.all([queryRecords(ORDER, { id }), queryRecords(LIFE, { id })]);
  return { order: orders.records[0], ...life };
}
