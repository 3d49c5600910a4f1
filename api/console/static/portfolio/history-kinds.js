// What each tab of the history calls, and its columns. A column's `value` is what a download has.

import { signOf } from "../lib/decimal.js";
import { amount, words } from "../lib/format.js";
import { html } from "../lib/preact.js";
import { orderOfStop } from "../trade/account.js";
import { nameOf } from "../trade/markets.js";
import { Badge, buyOrSell, gain, time } from "../ui/index.js";

const STATUS_TONES = { FILLED: "up", NEW: "warn", PARTIALLY_FILLED: "warn", REJECTED: "down" };
const INCOME_NAMES = { REALIZED_PNL: "Realised profit", FUNDING_FEE: "Funding", COMMISSION: "Fee", INSURANCE_CLEAR: "Liquidation" };

const column = (title, value, show = (text) => text) => ({ title, value, cell: (row) => show(value(row)) });
const number = (title, value, show = amount) => ({ ...column(title, value, show), numeric: true });
const ifAny = (text) => (signOf(text) ? text : null);

const TIME = { ...time("time"), value: (row) => new Date(row.time).toISOString() };
const ORDER_COLUMNS = [
  TIME,
  column("Order", (order) => order.orderId),
  column("Side", (order) => order.side, buyOrSell),
  column("Type", (order) => order.type, words),
  number("Price", (order) => ifAny(order.price)),
  number("Trigger", (order) => ifAny(order.stopPrice)),
  number("Size", (order) => order.origQty),
  number("Filled", (order) => order.actualQty ?? order.executedQty),
  column("Status", (order) => order.algoStatus ?? order.status, (name) => html`<${Badge} tone=${STATUS_TONES[name]}>${words(name)}<//>`),
  column("Client id", (order) => order.clientAlgoId ?? order.clientOrderId, (id) => html`<code class="muted">${id}</code>`),
];
const TRADE_COLUMNS = [
  TIME,
  column("Trade", (trade) => trade.id),
  column("Order", (trade) => trade.orderId),
  column("Side", (trade) => trade.side ?? (trade.isBuyer ? "BUY" : "SELL"), buyOrSell),
  column("Role", (trade) => ((trade.isMaker ?? trade.maker) ? "MAKER" : "TAKER"), words),
  number("Price", (trade) => trade.price),
  number("Size", (trade) => trade.qty),
  number("Value", (trade) => trade.quoteQty),
  number("Fee", (trade) => trade.commission),
  column("Fee asset", (trade) => trade.commissionAsset),
];
const INCOME_COLUMNS = [
  TIME,
  column("Kind", (row) => row.incomeType, (name) => INCOME_NAMES[name] ?? words(name)),
  column("Market", (row) => row.symbol && nameOf(row.symbol, true), (name) => name || "–"),
  column("Trade", (row) => row.tradeId, (id) => id || "–"),
  number("Amount", (row) => row.income, gain),
  column("Asset", (row) => row.asset),
];

const orders = (path, symbol, read) => ({ path, params: { symbol }, read, idOf: (order) => order.orderId, columns: ORDER_COLUMNS });
const income = (incomeType) => ({
  path: "/fapi/v1/income",
  params: { incomeType },
  idOf: (row) => JSON.stringify(row),
  columns: INCOME_COLUMNS,
});

/** `among` picks the markets that a tab can show. One without it covers them all at once. */
export const KINDS = {
  orders: { title: "Orders", among: () => true, source: ({ api, symbol }) => orders(`${api}/allOrders`, symbol) },
  stops: {
    title: "Stops",
    among: (market) => market.isPerpetual,
    source: ({ symbol }) => orders("/fapi/v1/allAlgoOrders", symbol, orderOfStop),
  },
  trades: {
    title: "Trades",
    among: () => true,
    source: ({ symbol, isPerpetual }) => ({
      path: isPerpetual ? "/fapi/v1/userTrades" : "/api/v3/myTrades",
      params: { symbol },
      idOf: (trade) => `${trade.id} ${trade.orderId}`,
      columns: isPerpetual ? [...TRADE_COLUMNS, number("Realised", (trade) => trade.realizedPnl, gain)] : TRADE_COLUMNS,
    }),
  },
  funding: { title: "Funding", source: () => income("FUNDING_FEE") },
  income: { title: "Income", source: () => income() },
};
