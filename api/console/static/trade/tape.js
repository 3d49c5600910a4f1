// A market's latest trades.

import { get } from "../lib/api.js";
import { amount, clock } from "../lib/format.js";
import { html } from "../lib/preact.js";
import { Store, useStore } from "../lib/store.js";
import { followStreams } from "../lib/streams.js";
import { Empty, Loading } from "../ui/index.js";

const MAX_TRADES = 30;

/** Its value is the trades, the newest first, or null before any are known. */
export class Tape extends Store {
  constructor(market) {
    super(null);
    this.market = market;
  }

  follow() {
    const { api, symbol, isPerpetual } = this.market;
    return followStreams({
      isPerpetual,
      names: [`${symbol.toLowerCase()}@trade`],
      onEvent: ({ t, p, q, T, m }) => this.#add({ id: t, price: p, qty: q, time: T, isBuyerMaker: m }),
      sync: async () => {
        const past = await get(`${api}/trades`, { symbol, limit: MAX_TRADES });
        const byId = new Map([...past, ...(this.value ?? [])].map((trade) => [trade.id, trade]));
        this.set([...byId.values()].sort((a, b) => b.id - a.id).slice(0, MAX_TRADES));
      },
    });
  }

  #add(trade) {
    const trades = (this.value ??= []);
    if (trade.id <= trades[0]?.id) return;
    if (trades.unshift(trade) > MAX_TRADES) trades.pop();
    this.changed();
  }
}

const toneOf = (trade) => (trade.isBuyerMaker ? "down" : "up");

export function LastPrice({ market, tape }) {
  const last = useStore(tape)?.[0];
  return html`<strong class="last ${last ? toneOf(last) : ""}">${amount(last?.price, market.pricePlaces)}</strong>`;
}

export function TapePanel({ market, tape }) {
  const trades = useStore(tape);
  const line = (trade) =>
    html`<div class="line" role="listitem">
      <span class=${toneOf(trade)}>${amount(trade.price, market.pricePlaces)}</span>
      <span>${amount(trade.qty, market.sizePlaces)}</span>
      <span class="muted">${clock(trade.time)}</span>
    </div>`;
  return html`<section class="tape" aria-label="Trades">
    <header class="toolbar"><h2>Trades</h2></header>
    <div class="line titles"><span>Price (${market.quote})</span><span>Size (${market.base})</span><span>Time (UTC)</span></div>
    ${!trades && html`<${Loading} />`}
    ${trades?.length === 0 && html`<${Empty} title="Nothing has traded yet" />`}
    <div class="lines" role="list">${trades?.map(line)}</div>
  </section>`;
}
