// How much would trade on the way to each price, drawn in a box of 100 by 100.

import { amount, compact } from "../lib/format.js";
import { html } from "../lib/preact.js";
import { useStore } from "../lib/store.js";
import { Empty, Loading } from "../ui/index.js";

const LEVELS = 100; // The chart is wide enough for this many on each side.
const HEADROOM = 1.15;

export function DepthChart({ market, book }) {
  const sides = useStore(book);
  if (!sides) return html`<${Loading} />`;
  const known = [sides.bids, sides.asks].map((side) => side.grouped(1n, Infinity));
  if (known.some((levels) => !levels.length)) return html`<${Empty} title="A depth chart needs both bids and asks" />`;
  const middle = Number(known[0][0].price + known[1][0].price) / 2;
  const distance = ({ price }) => Math.abs(Number(price) - middle);
  const reach = HEADROOM * Math.max(1, ...known.map((levels) => distance(levels[LEVELS] ?? levels.at(-1))));
  const [bids, asks] = known.map((levels) => levels.filter((level) => distance(level) <= reach));
  const most = HEADROOM * Math.max(Number(bids.at(-1).total), Number(asks.at(-1).total));
  const x = (price) => 50 + (50 * (Number(price) - middle)) / reach;
  const stairs = (levels) =>
    `M${x(levels[0].price)} 101${levels.map(({ price, total }) => `H${x(price)}V${100 - (100 * Number(total)) / most}`).join("")}`;
  const priceAt = (share) => ((middle + share * reach) / 10 ** market.pricePlaces).toFixed(market.pricePlaces);
  const sizeAt = (share) => `${compact((share * most) / 10 ** market.sizePlaces)} ${market.base}`;
  return html`<div class="depth">
    <svg viewBox="0 0 100 100" preserveAspectRatio="none" role="img" aria-label="Depth chart">
      <path class="up" d="${stairs(bids)}H-1V101" />
      <path class="down" d="${stairs(asks)}H101V101" />
    </svg>
    <div class="sizes">${[1, 0.75, 0.5, 0.25].map((share) => html`<span>${sizeAt(share)}</span>`)}</div>
    <div class="prices">${[-1, 0, 1].map((share) => html`<span>${amount(priceAt(share), market.pricePlaces)}</span>`)}</div>
  </div>`;
}
