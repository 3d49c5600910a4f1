// The strip above the chart: which market this is, and its figures.

import { get, serverTimeMs } from "../lib/api.js";
import { amount, clock, compact, percent } from "../lib/format.js";
import { useLoad } from "../lib/loading.js";
import { html, useState } from "../lib/preact.js";
import { useStore } from "../lib/store.js";
import { Dialog, Stat } from "../ui/index.js";
import { Change, MarketList, MarketName } from "./market-list.js";
import { LastPrice } from "./tape.js";

export function Summary({ market, markets, tickers, tape }) {
  const [isChoosing, setChoosing] = useState(false);
  const { change, high, low, turnover } = useStore(tickers).get(market.name) ?? {};
  return html`<section class="summary" aria-label="Market">
    <h1>
      <button aria-haspopup="dialog" title="Choose a market" onClick=${() => setChoosing(true)}>
        <${MarketName} market=${market} />
      </button>
    </h1>
    <${LastPrice} market=${market} tape=${tape} />
    <dl class="stats">
      <${Stat} label="24h change"><${Change} percent=${change} /><//>
      ${market.isPerpetual && html`<${Premium} market=${market} />`}
      <${Stat} label="24h high">${amount(high, market.pricePlaces)}<//>
      <${Stat} label="24h low">${amount(low, market.pricePlaces)}<//>
      <${Stat} label="24h turnover">${compact(turnover ?? 0)} ${market.quote}<//>
    </dl>
    ${isChoosing &&
    html`<${Dialog} title="Choose a market" onClose=${() => setChoosing(false)}>
      <${MarketList} markets=${markets} tickers=${tickers} />
      <div class="row end"><button class="button" onClick=${() => setChoosing(false)}>Go back</button></div>
    <//>`}
  </section>`;
}

function Premium({ market }) {
  const { data } = useLoad(() => get("/fapi/v1/premiumIndex", { symbol: market.symbol }), [], { everyMs: 1000 });
  const untilFunding = data && clock(Math.max(0, data.nextFundingTime - serverTimeMs()));
  return html`
    <${Stat} label="Mark">${amount(data?.markPrice, market.pricePlaces)}<//>
    <${Stat} label="Index">${amount(data?.indexPrice, market.pricePlaces)}<//>
    <${Stat} label="Funding">
      ${data ? html`<span class="warn">${percent(data.lastFundingRate, 4)}</span> in ${untilFunding}` : "–"}
    <//>
  `;
}
