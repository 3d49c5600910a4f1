// Sends an order, and says in plain words what became of it.

import { signed } from "../lib/api.js";
import { signOf } from "../lib/decimal.js";
import { amount } from "../lib/format.js";
import { toast } from "../ui/index.js";

let unsettled = null; // The last order, if its answer was lost.

export async function place(market, { path, params, idName }) {
  const terms = JSON.stringify([path, params]);
  const id = unsettled?.terms === terms ? unsettled.id : `console-${crypto.getRandomValues(new BigUint64Array(1))}`;
  try {
    report(market, await signed("POST", path, { ...params, [idName]: id }));
    unsettled = null;
  } catch (error) {
    if (!error.isInDoubt) throw new Error(reasonOf(market, error));
    unsettled = { terms, id };
    throw new Error("No answer came, so the order may have been placed. Sending it again, unchanged, cannot place it twice.");
  }
}

function report(market, { status, executedQty = "0" }) {
  const filled = `${amount(executedQty)} ${market.base}`;
  if (status === "FILLED") toast(`Filled ${filled}`);
  else if (!status?.startsWith("EXPIRED")) toast("Order placed");
  else toast(signOf(executedQty) ? `Filled ${filled}, and the rest expired` : "The order expired without a fill", "warn");
}

/** Binance's texts for these name a filter, and not what is wrong. */
function reasonOf({ minValue, quote }, { message }) {
  const reasons = {
    NOTIONAL: `An order must be worth at least ${minValue} ${quote}, and no more than the market's limit.`,
    PERCENT_PRICE_BY_SIDE: "The price is too far from the last trade.",
    PRICE_FILTER: "The price is outside the market's range.",
    LOT_SIZE: "The size is outside the market's range.",
    ICEBERG_PARTS: "The shown size must be below the size, and not so small that it makes too many parts.",
    TRAILING_DELTA: "A trail must be from 0.01% to 50%.",
    MAX_NUM_ORDERS: "You have too many open orders in this market.",
  };
  return reasons[message.replace("Filter failure: ", "")] ?? message;
}
