// Feeds a chart with one interval's candles: the latest, then the stream, and older ones on demand.

import { get } from "../lib/api.js";
import { followStreams } from "../lib/streams.js";

const PAGE = 500;
const MAX_CANDLES = 10_000;

function candleOf(row) {
  const [startMs, open, high, low, close, volume] = row.slice(0, 6).map(Number);
  return { time: startMs / 1000, open, high, low, close, volume };
}

/** The `chart` has `showAll(candles)` and `showLatest(candle, count)`. */
export class Candles {
  #all = null;
  #early = new Map();
  #mayHaveOlder = false;

  constructor(market, interval, chart) {
    Object.assign(this, { market, interval, chart });
    this.socket = followStreams({
      isPerpetual: market.isPerpetual,
      names: [`${market.symbol.toLowerCase()}@kline_${interval}`],
      sync: (isCurrent) => this.#sync(isCurrent),
      onEvent: ({ k }) => this.#put(candleOf([k.t, k.o, k.h, k.l, k.c, k.v])),
    });
  }

  close() {
    this.socket.close();
    this.#all = null;
  }

  async loadOlder() {
    const all = this.#all;
    if (!all || !this.#mayHaveOlder || all.length + PAGE > MAX_CANDLES) return;
    this.#mayHaveOlder = false;
    const older = await this.#page(all[0].time * 1000 - 1).catch(() => null); // The next scroll tries again.
    if (this.#all !== all) return;
    this.#mayHaveOlder = !older || older.length === PAGE;
    if (!older?.length) return;
    all.unshift(...older);
    this.chart.showAll(all);
  }

  async #page(endTime) {
    const { market, interval } = this;
    return (await get(`${market.api}/klines`, { symbol: market.symbol, interval, endTime, limit: PAGE })).map(candleOf);
  }

  async #sync(isCurrent) {
    this.#all = null;
    this.#early.clear();
    const latest = await this.#page();
    if (!isCurrent()) return;
    this.#all = latest;
    this.#mayHaveOlder = latest.length === PAGE;
    this.chart.showAll(latest);
    for (const candle of this.#early.values()) this.#put(candle);
  }

  #put(candle) {
    const all = this.#all;
    if (!all) return this.#early.set(candle.time, candle);
    if (candle.time < all.at(-1)?.time) return;
    if (candle.time === all.at(-1)?.time) all.pop();
    if (all.push(candle) <= MAX_CANDLES) return this.chart.showLatest(candle, all.length);
    all.splice(0, PAGE);
    this.chart.showAll(all);
  }
}
