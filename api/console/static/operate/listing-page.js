import { amount } from "../lib/format.js";
import { html } from "../lib/preact.js";
import { Loaded, Page, Panel, Stat } from "../ui/index.js";
import { Act, useAdmin, useMay } from "./common.js";
import { groupsOf, kindOf, parseTerms, PHASES } from "./market-terms.js";
import { TermsForm } from "./terms-form.js";

export default function ListingPage({ symbol }) {
  const market = useAdmin(`/markets/${symbol}`);
  const mayChange = useMay("markets");
  const buttons = mayChange && market.data && html`<${PhaseButtons} market=${market.data} then=${market.reload} />`;
  return html`<${Page} title=${symbol} summary=${html`<a href="#/operate/listings">All listings</a>`} actions=${buttons}>
    <${Loaded} state=${market}>
      ${(terms) => html`
        <${Panel}>
          <dl class="stats spread">
            <${Stat} label="Phase" tone=${PHASES[terms.phase].tone}>${PHASES[terms.phase].title}<//>
            <${Stat} label="Kind">${kindOf(terms)}<//>
            <${Stat} label="Tick">${amount(terms.tick)} ${terms.quote}<//>
            <${Stat} label="Lot">${amount(terms.lot)} ${terms.base}<//>
            ${terms.coin && html`<${Stat} label="Coin at the venue">${terms.coin}<//>`}
          </dl>
        <//>
        <${Panel} title="Rules">
          <${TermsForm} subject="the rules of ${symbol}" groups=${groupsOf(terms)} mayChange=${mayChange}
            warning=${terms.perpetual ? "This applies at once, to open positions too. A higher maintenance margin can liquidate them." : "This applies at once."}
            call=${(texts) => ["PATCH", `/markets/${symbol}`, parseTerms(texts)]} then=${market.reload} />
        <//>
      `}
    <//>
  <//>`;
}

function PhaseButtons({ market: { symbol, phase: current, perpetual }, then }) {
  const others = Object.entries(PHASES).filter(([phase]) => phase !== current && !(perpetual && phase === "auction"));
  return others.map(
    ([phase, { title, action, effect }]) =>
      html`<${Act} key=${phase} look=${{ halted: "danger", trading: "primary" }[phase] ?? ""} danger=${phase !== "trading"}
        title="${symbol}: ${action.toLowerCase()}?" text=${effect} action=${action}
        call=${["PATCH", `/markets/${symbol}`, { phase }]} done="${symbol}: ${title.toLowerCase()}." then=${then}>${action}<//>`,
  );
}
