// The trader's orders, fills, funds and positions. The user stream says what has changed, and that
// is read again, so that every figure is the exchange's own.

import { signed } from "../lib/api.js";
import { Store } from "../lib/store.js";
import { followFuturesAccount, followSpotAccount } from "../lib/streams.js";

const MAX_FILLS = 50;
const MARK_EVERY_MS = 2000;

/** A state for `Loaded`. It is read at most once in `gapMs`, which keeps within the key's rate limit. */
class Reading extends Store {
  #isStale = false;
  #isRunning = false;
  isClosed = false;

  constructor(gapMs, load) {
    super({});
    Object.assign(this, { gapMs, load });
  }

  async refresh() {
    this.#isStale = true;
    if (this.#isRunning) return;
    this.#isRunning = true;
    while (this.#isStale && !this.isClosed) {
      this.#isStale = false;
      await this.#read();
      await new Promise((resolve) => setTimeout(resolve, this.value.error ? 2000 : this.gapMs));
    }
    this.#isRunning = false;
  }

  async #read() {
    try {
      this.set({ data: await this.load() });
    } catch (error) {
      this.#isStale ||= error.isPassing;
      this.set({ data: this.value.data, error, reload: () => this.refresh() });
    }
  }
}

export class Account {
  constructor(market) {
    const { api, symbol, isPerpetual } = (this.market = market);
    const trades = `${api}/${isPerpetual ? "userTrades" : "myTrades"}`;
    this.orders = new Reading(250, () => loadOrders(market));
    this.fills = new Reading(1000, async () => (await signed("GET", trades, { symbol, limit: MAX_FILLS })).reverse());
    this.funds = new Reading(isPerpetual ? 250 : 1000, isPerpetual ? loadFuturesFunds : loadSpotFunds);
  }

  follow() {
    const { orders, fills, funds, market } = this;
    const socket = (market.isPerpetual ? followFuturesAccount : followSpotAccount)({
      sync: () => [orders, fills, funds].forEach((reading) => reading.refresh()),
      onEvent(event) {
        const change = event.e === "executionReport" ? event : event.o;
        funds.refresh();
        if (change?.s !== market.symbol) return;
        orders.refresh();
        if (change.x === "TRADE") fills.refresh();
      },
    });
    // Profit and margin move with the mark, of which the user stream says nothing.
    const timer = market.isPerpetual && setInterval(() => funds.refresh(), MARK_EVERY_MS);
    return {
      close() {
        socket.close();
        clearInterval(timer);
        for (const reading of [orders, fills, funds]) reading.isClosed = true;
      },
    };
  }
}

/** The newest first. A perpetual's stop is an algo order until it fires, and then an ordinary one. */
export async function loadOrders({ api, symbol, isPerpetual }) {
  const [orders, stops] = await Promise.all([
    signed("GET", `${api}/openOrders`, { symbol }),
    isPerpetual ? signed("GET", `${api}/openAlgoOrders`, { symbol }) : [],
  ]);
  const byId = new Map([...stops.map(orderOfStop), ...orders].map((order) => [order.orderId, order]));
  return [...byId.values()].sort((a, b) => b.orderId - a.orderId);
}

export function orderOfStop(stop) {
  const { algoId: orderId, orderType: type, quantity: origQty, createTime: time } = stop;
  return { ...stop, orderId, type, origQty, time, executedQty: "0", stopPrice: stop.activatePrice ?? stop.triggerPrice };
}

async function loadSpotFunds() {
  const { balances } = await signed("GET", "/api/v3/account");
  return { available: new Map(balances.map((each) => [each.asset, each.free])) };
}

async function loadFuturesFunds() {
  const { assets, positions } = await signed("GET", "/fapi/v2/account");
  return { available: new Map(assets.map((each) => [each.asset, each.availableBalance])), positions };
}
