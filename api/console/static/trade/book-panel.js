import { fromUnits, toUnits, trim } from "../lib/decimal.js";
import { amount } from "../lib/format.js";
import { html, useState } from "../lib/preact.js";
import { useStore } from "../lib/store.js";
import { Empty, Loading, Select } from "../ui/index.js";
import { LastPrice } from "./tape.js";

const ROWS = 16;
const GROUPINGS = [1n, 10n, 100n, 1000n, 10_000n];

export function BookPanel({ market, book, tape, onPick }) {
  const [step, setStep] = useState(market.tick);
  const tick = toUnits(market.tick, market.pricePlaces);
  const steps = GROUPINGS.map((ticks) => trim(fromUnits(ticks * tick, market.pricePlaces)));
  return html`<section class="book" aria-label="Order book">
    <header class="toolbar">
      <h2>Order book</h2>
      <${Select} label="Group by" options=${steps} value=${step} onChange=${setStep} />
    </header>
    <div class="line titles"><span>Price (${market.quote})</span><span>Size (${market.base})</span><span>Total</span></div>
    <${Ladder} ...${{ market, book, tape, onPick }} step=${toUnits(step, market.pricePlaces)} />
  </section>`;
}

function Ladder({ market, book, tape, step, onPick }) {
  const sides = useStore(book);
  if (!sides) return html`<${Loading} />`;
  const [bids, asks] = [sides.bids.grouped(step, ROWS), sides.asks.grouped(step, ROWS)];
  if (!bids.length && !asks.length) return html`<${Empty} title="The book is empty" />`;
  const most = Math.max(...[bids, asks].map((groups) => Number(groups.at(-1)?.total ?? 0)));
  const priceText = (units) => fromUnits(units, market.pricePlaces);
  const sizeText = (units) => amount(fromUnits(units, market.sizePlaces), market.sizePlaces);
  const level = ({ price, size, total }) =>
    html`<button class="line" tabindex="-1" onClick=${() => onPick(priceText(price))}>
      <i style=${{ scale: `${Number(total) / most} 1` }} />
      <span>${amount(priceText(price), market.pricePlaces)}</span>
      <span>${sizeText(size)}</span>
      <span>${sizeText(total)}</span>
    </button>`;
  const spread = bids.length && asks.length ? priceText(sides.asks.levels[0][0] - sides.bids.levels[0][0]) : null;
  return html`
    <div class="levels down" role="group" aria-label="Asks">${asks.map(level)}</div>
    <div class="touch">
      <${LastPrice} market=${market} tape=${tape} />
      <span class="muted">Spread ${amount(spread, market.pricePlaces)}</span>
    </div>
    <div class="levels up" role="group" aria-label="Bids">${bids.map(level)}</div>
  `;
}
