// Open orders, in every market that has some.

import { useLoad } from "../lib/loading.js";
import { html } from "../lib/preact.js";
import { loadOrders } from "../trade/account.js";
import { cancelAll, orderColumns } from "../trade/activity.js";
import { apiOf, loadMarkets } from "../trade/markets.js";
import { Button, Empty, Loaded, Page, Panel, TablePanel } from "../ui/index.js";

const MAX_ROWS = 200;
const EVERY_MS = 5000; // A reading of all markets weighs 160, of a key's 6,000 a minute.

export default function OrdersPage() {
  const groups = useLoad(loadGroups, [], { everyMs: EVERY_MS });
  const none = html`<${Panel}><${Empty} title="No open orders"><a href="#/trade">Place one</a><//><//>`;
  return html`<${Page} title="Open orders" summary="In every market, with the stops that have yet to fire.">
    <${Loaded} state=${groups}>
      ${(found) => (found.length ? found.map((each) => html`<${Group} key=${each.market.name} ...${each} onChange=${groups.reload} />`) : none)}
    <//>
  <//>`;
}

function Group({ market, orders, onChange }) {
  const actions = html`
    ${orders.length > MAX_ROWS && html`<span class="muted">The newest ${MAX_ROWS} of ${orders.length}</span>`}
    <a class="button small" href="#/trade/${market.name}">Trade</a>
    <${Button} look="small" onClick=${() => cancelAll(market).then(onChange)}>Cancel all<//>
  `;
  return html`<${TablePanel} title=${market.name} actions=${actions} cards label="Open orders in ${market.name}"
    columns=${orderColumns(market, onChange)} rows=${orders.slice(0, MAX_ROWS)} rowKey=${(order) => order.orderId} />`;
}

async function loadGroups() {
  const everyOrder = (isPerpetual) => loadOrders({ api: apiOf(isPerpetual), isPerpetual });
  const [markets, spot, futures] = await Promise.all([loadMarkets(), everyOrder(false), everyOrder(true)]);
  return markets
    .map((market) => ({ market, orders: (market.isPerpetual ? futures : spot).filter(({ symbol }) => symbol === market.symbol) }))
    .filter(({ orders }) => orders.length);
}
