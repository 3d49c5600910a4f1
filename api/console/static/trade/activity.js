// The trader's open orders, positions and fills, under the chart.

import { signed } from "../lib/api.js";
import { abs, divide, signOf } from "../lib/decimal.js";
import { amount, dateTime, words } from "../lib/format.js";
import { html, useState } from "../lib/preact.js";
import { useStore } from "../lib/store.js";
import { Badge, Button, buyOrSell, confirm, Empty, figure, gain, Loaded, sideColumn, Table, Tabs, time, toast } from "../ui/index.js";
import { nameOf } from "./markets.js";
import { place } from "./placing.js";

const MAX_ROWS = 100;

export function Activity({ market, markets, account }) {
  return html`<section class="activity" aria-label="Your activity">
    ${account
      ? html`<${Lists} market=${market} markets=${markets} account=${account} />`
      : html`<${Empty} title="Your orders, positions and fills show here"><a href="#/sign-in">Sign in as a trader</a><//>`}
  </section>`;
}

function Lists({ market, markets, account }) {
  const [tab, setTab] = useState(market.isPerpetual ? "positions" : "orders");
  const [orders, fills, funds] = [useStore(account.orders), useStore(account.fills), useStore(account.funds)];
  const positions = funds.data?.positions?.filter((each) => signOf(each.positionAmt));
  const tabs = {
    ...(market.isPerpetual && { positions: `Positions (${positions?.length ?? 0})` }),
    orders: `Open orders (${orders.data?.length ?? 0})`,
    fills: "Fills",
  };
  const [state, label, columns, rows, rowKey] = {
    positions: [funds, "Positions", positionColumns(markets), positions, (row) => row.symbol],
    orders: [orders, "Open orders", orderColumns(market), orders.data, (row) => row.orderId],
    fills: [fills, "Fills", fillColumns(market), fills.data],
  }[tab];
  return html`
    <header class="toolbar">
      <${Tabs} label="Activity" tabs=${tabs} value=${tab} onChange=${setTab} />
      ${tab === "orders" && rows?.length > 0 && html`<${Button} look="small" onClick=${() => cancelAll(market)}>Cancel all<//>`}
    </header>
    <${Loaded} state=${state}>
      ${() => html`<${Table} cards key=${tab} ...${{ label, columns, rowKey }} rows=${rows.slice(0, MAX_ROWS)} empty="No ${label.toLowerCase()}" />`}
    <//>
  `;
}

const ifAny = (text, places) => amount(signOf(text) ? text : null, places);

export function orderColumns(market, onChange) {
  return [
    time("time", "Placed"),
    sideColumn,
    { title: "Type", cell: (order) => html`${words(order.type)} ${notesOf(order).map((note) => html`<${Badge}>${note}<//>${" "}`)}` },
    { title: "Price", numeric: true, cell: (order) => (signOf(order.price) ? amount(order.price, market.pricePlaces) : "Market") },
    { title: "Trigger", numeric: true, cell: (order) => ifAny(order.stopPrice, market.pricePlaces) },
    { title: "Size", numeric: true, cell: (order) => (order.closePosition ? "All" : amount(order.origQty)) },
    figure("Filled", "executedQty"),
    { title: "", numeric: true, cell: (order) => html`<${Button} look="small" onClick=${() => cancel(market, order).then(onChange)}>Cancel<//>` },
  ];
}

function notesOf(order) {
  const trail = order.trailingDelta ? divide(order.trailingDelta, "100") : order.callbackRate;
  return [
    { GTX: "Post only", IOC: "IOC", FOK: "FOK", GTD: `Until ${dateTime(order.goodTillDate)}` }[order.timeInForce],
    trail && `Trails ${amount(trail)}%`,
    signOf(order.icebergQty) && `Shows ${amount(order.icebergQty)}`,
    order.orderListId > 0 && "OCO",
    order.reduceOnly && "Reduce only",
  ].filter(Boolean);
}

function fillColumns(market) {
  const profit = { title: "Realised", numeric: true, cell: ({ realizedPnl }) => gain(realizedPnl) };
  return [
    time("time", "Time"),
    { title: "Side", cell: (fill) => buyOrSell((fill.isBuyer ?? fill.buyer) ? "BUY" : "SELL") },
    { title: "Role", cell: (fill) => ((fill.isMaker ?? fill.maker) ? "Maker" : "Taker") },
    figure("Price", "price", market.pricePlaces),
    figure("Size", "qty"),
    { title: "Fee", numeric: true, cell: (fill) => `${amount(fill.commission)} ${fill.commissionAsset}` },
    ...(market.isPerpetual ? [profit] : []),
  ];
}

export function positionColumns(markets, onChange) {
  const marketOf = ({ symbol }) => markets.find((market) => market.name === nameOf(symbol, true));
  const price = (name) => (position) => ifAny(position[name], marketOf(position)?.pricePlaces);
  return [
    { title: "Market", cell: ({ symbol }) => html`<a href="#/trade/${nameOf(symbol, true)}">${nameOf(symbol, true)}</a>` },
    { title: "Mode", cell: (position) => `${words(position.marginType)} ${position.leverage}×` },
    { title: "Size", numeric: true, cell: (position) => gain(position.positionAmt) },
    { title: "Entry", numeric: true, cell: price("entryPrice") },
    { title: "Mark", numeric: true, cell: price("markPrice") },
    { title: "Liquidation", numeric: true, cell: (position) => html`<span class="warn">${price("liquidationPrice")(position)}</span>` },
    { title: "Margin", numeric: true, cell: (each) => amount(each.isolated ? each.isolatedWallet : each.positionInitialMargin, 2) },
    { title: "Unrealised", numeric: true, cell: (position) => gain(position.unRealizedProfit, 2) },
    { title: "", numeric: true, cell: (each) => html`<${Button} look="small" onClick=${() => close(marketOf(each), each).then(onChange)}>Close<//>` },
  ];
}

async function cancel({ api, symbol }, { orderId, algoId }) {
  if (algoId) await signed("DELETE", `${api}/algoOrder`, { symbol, algoId });
  else await signed("DELETE", `${api}/order`, { symbol, orderId });
  toast("Order cancelled");
}

export async function cancelAll({ api, symbol, name, isPerpetual }) {
  const text = `Every open order of yours in ${name} will end, stops too.`;
  if (!(await confirm({ title: "Cancel all orders?", text, action: "Cancel all", danger: true }))) return;
  for (const call of isPerpetual ? ["algoOpenOrders", "allOpenOrders"] : ["openOrders"]) {
    await signed("DELETE", `${api}/${call}`, { symbol });
  }
  toast("Orders cancelled");
}

async function close(market, { symbol, positionAmt }) {
  const [side, quantity] = [signOf(positionAmt) > 0 ? "SELL" : "BUY", abs(positionAmt)];
  const text = `This will ${side.toLowerCase()} ${amount(quantity)} ${market.base} at the market.`;
  if (!(await confirm({ title: "Close the position?", text, action: "Close position", danger: true }))) return;
  const params = { symbol, side, quantity, type: "MARKET", reduceOnly: true };
  await place(market, { path: "/fapi/v1/order", params, idName: "newClientOrderId" });
}
