import { useLoad } from "../lib/loading.js";
import { html } from "../lib/preact.js";
import { Loaded, Page, Panel } from "../ui/index.js";
import { MarketList } from "./market-list.js";
import { loadMarkets } from "./markets.js";
import { useTickers } from "./tickers.js";

export default function MarketsPage() {
  const markets = useLoad(loadMarkets, [], { everyMs: 10_000 });
  const tickers = useTickers();
  return html`<${Page} title="Markets" summary="Everything that is listed, over the last 24 hours.">
    <${Panel} flush>
      <${Loaded} state=${markets}>${(listed) => html`<${MarketList} markets=${listed} tickers=${tickers} />`}<//>
    <//>
  <//>`;
}
