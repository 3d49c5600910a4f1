// A copy of the order book, kept by Binance's depth protocol. Prices and sizes are BigInt counts of
// the market's last decimal place.

import { get } from "../lib/api.js";
import { toUnits } from "../lib/decimal.js";
import { Store } from "../lib/store.js";
import { followStreams } from "../lib/streams.js";

const MAX_LEVELS = 1000;
const MIN_LEVELS = 100;

class Side {
  #sizes = new Map();
  #sorted = null;
  #horizon = null; // Nothing is known of the levels past this price.

  constructor(market, direction, snapshot) {
    Object.assign(this, { market, direction });
    this.update(snapshot);
    if (snapshot.length >= MAX_LEVELS) this.#forgetTheFarthest();
  }

  /** `[price, size]`, the best first. */
  get levels() {
    return (this.#sorted ??= [...this.#sizes].sort(([a], [b]) => Number((a - b) * this.direction)));
  }

  /** The price has moved through most of what is known. */
  get isRunningOut() {
    return this.#horizon !== null && this.#sizes.size < MIN_LEVELS;
  }

  update(changes) {
    for (const [priceText, sizeText] of changes) {
      const [price, size] = [toUnits(priceText, this.market.pricePlaces), toUnits(sizeText, this.market.sizePlaces)];
      if (!size) this.#sizes.delete(price);
      else if (this.#horizon === null || (price - this.#horizon) * this.direction <= 0) this.#sizes.set(price, size);
    }
    this.#sorted = null;
    if (this.#sizes.size > 2 * MAX_LEVELS) this.#forgetTheFarthest();
  }

  /** The best `count` groups of `step`, rounded away from the other side, with running totals. */
  grouped(step, count) {
    const groups = [];
    let total = 0n;
    for (const [exact, size] of this.levels) {
      const price = ((this.direction > 0 ? exact + step - 1n : exact) / step) * step;
      if (groups.at(-1)?.price !== price) {
        if (groups.length === count) break;
        groups.push({ price, size: 0n });
      }
      groups.at(-1).size += size;
      groups.at(-1).total = total += size;
    }
    return groups;
  }

  #forgetTheFarthest() {
    this.#sorted = this.levels.slice(0, MAX_LEVELS);
    this.#sizes = new Map(this.#sorted);
    this.#horizon = this.#sorted.at(-1)[0];
  }
}

/** Its value is `{bids, asks, updateId}`, or null while a snapshot is awaited. */
export class Book extends Store {
  #early = [];

  constructor(market) {
    super(null);
    this.market = market;
  }

  follow() {
    const { isPerpetual, symbol } = this.market;
    return (this.socket = followStreams({
      isPerpetual,
      names: [`${symbol.toLowerCase()}@depth@100ms`],
      sync: (isCurrent) => this.#sync(isCurrent),
      onEvent: (event) => (this.value ? this.#apply(event) : this.#early.push(event)),
    }));
  }

  async #sync(isCurrent) {
    const { market } = this;
    this.#early = [];
    this.set(null);
    const { bids, asks, lastUpdateId } = await get(`${market.api}/depth`, { symbol: market.symbol, limit: MAX_LEVELS });
    if (!isCurrent()) return;
    this.set({ bids: new Side(market, -1n, bids), asks: new Side(market, 1n, asks), updateId: lastUpdateId });
    for (const event of this.#early.splice(0)) if (this.value) this.#apply(event);
  }

  #apply(event) {
    const { bids, asks, updateId } = this.value;
    if (event.u <= updateId) return;
    const hasGap = (event.pu ?? event.U - 1) > updateId;
    if (hasGap || bids.isRunningOut || asks.isRunningOut) {
      this.set(null);
      return this.socket.restart();
    }
    bids.update(event.b);
    asks.update(event.a);
    this.value.updateId = event.u;
    this.changed();
  }
}
