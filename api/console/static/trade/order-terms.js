// From what the order form holds to a call in the market's dialect.

import { compare, isDecimal, multiply, placesOf, roundDown, signOf } from "../lib/decimal.js";

export const TYPES = {
  limit: { title: "Limit", spot: "LIMIT", perpetual: "LIMIT", fields: ["price"] },
  market: { title: "Market", spot: "MARKET", perpetual: "MARKET", fields: [] },
  stop: { title: "Stop market", spot: "STOP_LOSS", perpetual: "STOP_MARKET", fields: ["trigger"] },
  stopLimit: { title: "Stop limit", spot: "STOP_LOSS_LIMIT", perpetual: "STOP", fields: ["trigger", "price"] },
  profit: { title: "Take-profit market", spot: "TAKE_PROFIT", perpetual: "TAKE_PROFIT_MARKET", fields: ["trigger"] },
  profitLimit: { title: "Take-profit limit", spot: "TAKE_PROFIT_LIMIT", perpetual: "TAKE_PROFIT", fields: ["trigger", "price"] },
  trailing: { title: "Trailing stop", spot: "STOP_LOSS", perpetual: "TRAILING_STOP_MARKET", fields: ["trail", "activation"] },
  oco: { title: "One cancels the other", spot: "OCO", fields: ["price", "trigger", "stopLimit"] },
};

const LASTING = { GTC: "Until cancelled", GTX: "Post only", IOC: "Immediate or cancel", FOK: "Fill or kill", GTD: "Until a date" };

export const dialectOf = (market) => (market.isPerpetual ? "perpetual" : "spot");

/** The choices of time in force. Spot has no post-only stop. */
export function lastingOf(market, type) {
  const { GTX, ...others } = LASTING;
  return market.isPerpetual || type === "limit" ? LASTING : others;
}

/** The names of the fields that this order has. The form shows these, and only these are sent. */
export function fieldsOf({ isPerpetual }, { type, lasting, byAmount, closesAll }) {
  const fields = new Set(TYPES[type].fields);
  const addIf = (name, condition) => condition && fields.add(name);
  addIf("lasting", fields.has("price") && type !== "oco");
  addIf("until", fields.has("lasting") && lasting === "GTD");
  addIf("shown", fields.has("lasting") && !isPerpetual && lasting !== "IOC" && lasting !== "FOK");
  addIf("byAmount", !isPerpetual && type === "market");
  addIf("amount", fields.has("byAmount") && byAmount);
  addIf("onMark", isPerpetual && type !== "limit" && type !== "market");
  addIf("closesAll", isPerpetual && (type === "stop" || type === "profit"));
  addIf("size", !fields.has("amount") && !(fields.has("closesAll") && closesAll));
  addIf("reduceOnly", isPerpetual && fields.has("size"));
  return fields;
}

/** Gives `{path, params, idName}`, where `idName` is the parameter for a client id. */
export function callOf(market, values) {
  const order = Object.fromEntries([...fieldsOf(market, values)].map((name) => [name, values[name]]));
  for (const name of ["price", "trigger", "activation", "stopLimit"]) checkStep("A price", order[name], market.tick);
  for (const name of ["size", "shown"]) checkStep("A size", order[name], market.lot);
  if (order.trail && placesOf(order.trail) > 2) throw new Error("A trail must be a multiple of 0.01%.");
  const params = {
    symbol: market.symbol,
    side: values.side,
    type: TYPES[values.type][dialectOf(market)],
    quantity: order.size,
    price: order.price,
    timeInForce: order.lasting,
    goodTillDate: order.until && Date.parse(`${order.until}Z`),
  };
  return market.isPerpetual ? perpetualCall(params, order) : spotCall(params, order);
}

function checkStep(what, text, step) {
  if (text && !(isDecimal(text) && signOf(text) > 0 && compare(roundDown(text, step), text) === 0)) {
    throw new Error(`${what} must be a multiple of ${step}, above zero.`);
  }
}

function spotCall(params, { trigger, activation, trail, stopLimit, shown, amount, lasting }) {
  params.stopPrice = trigger || activation;
  if (params.type === "OCO") {
    const stop = stopLimit && { stopLimitPrice: stopLimit, stopLimitTimeInForce: "GTC" };
    return { path: "/api/v3/order/oco", params: { ...params, type: null, ...stop }, idName: "listClientOrderId" };
  }
  if (lasting === "GTX") Object.assign(params, { type: "LIMIT_MAKER", timeInForce: null });
  if (activation) params.type = "TAKE_PROFIT"; // It starts to trail once the price has moved its way.
  Object.assign(params, { icebergQty: shown, quoteOrderQty: amount, trailingDelta: trail && multiply(trail, "100") });
  return { path: "/api/v3/order", params: { ...params, newOrderRespType: "RESULT" }, idName: "newClientOrderId" };
}

function perpetualCall(params, { trigger, activation, trail, onMark, closesAll, reduceOnly }) {
  params.reduceOnly = reduceOnly;
  if (!trigger && !trail) return { path: "/fapi/v1/order", params, idName: "newClientOrderId" };
  const stop = {
    algoType: "CONDITIONAL",
    triggerPrice: trigger,
    activatePrice: activation,
    callbackRate: trail,
    closePosition: closesAll,
    workingType: onMark ? "MARK_PRICE" : "CONTRACT_PRICE",
  };
  return { path: "/fapi/v1/algoOrder", params: { ...params, ...stop }, idName: "clientAlgoId" };
}
