// The trading page. Each panel listens to its own store, so a stream redraws only what shows it.

import { useLoad } from "../lib/loading.js";
import { html, useLayoutEffect, useMemo, useState } from "../lib/preact.js";
import { connection } from "../lib/socket.js";
import { Store, useStore } from "../lib/store.js";
import { useUser } from "../session.js";
import { Empty, Loaded, Tabs } from "../ui/index.js";
import { Account } from "./account.js";
import { Activity } from "./activity.js";
import { BookPanel } from "./book-panel.js";
import { Book } from "./book.js";
import { CandleChart } from "./candle-chart.js";
import { DepthChart } from "./depth-chart.js";
import { loadMarkets } from "./markets.js";
import { OrderForm } from "./order-form.js";
import { Summary } from "./summary.js";
import { Tape, TapePanel } from "./tape.js";
import { useTickers } from "./tickers.js";

const INTERVALS = Object.fromEntries(["1s", "1m", "5m", "15m", "1h", "4h", "1d", "1w"].map((name) => [name, name]));
const VIEWS = { candles: "Candles", depth: "Depth" };

export default function TradePage({ name }) {
  const listing = useLoad(loadMarkets, [], { everyMs: 10_000 });
  const tickers = useTickers();
  const markets = listing.data;
  if (!markets) return html`<${Loaded} state=${listing} />`;
  const market = name ? markets.find((each) => each.name === name) : markets[0];
  if (market) return html`<${Trading} key=${market.name} ...${{ market, markets, tickers }} />`;
  return html`<${Empty} title=${name ? "No such market is listed" : "No market is listed yet"}><a href="#/markets">See the markets</a><//>`;
}

/** Follows what `make` gives, if anything, for as long as the component lasts. */
function useFollowed(make) {
  const followed = useMemo(make, []);
  useLayoutEffect(() => {
    const socket = followed?.follow();
    return () => socket?.close();
  }, []);
  return followed;
}

function Trading({ market, markets, tickers }) {
  const user = useUser();
  const book = useFollowed(() => new Book(market));
  const tape = useFollowed(() => new Tape(market));
  const account = useFollowed(() => (user?.kind === "trader" ? new Account(market) : null));
  const pickedPrice = useMemo(() => new Store(), []);
  const isCutOff = useStore(connection) === "disconnected";
  return html`<div class="trading ${isCutOff ? "cut-off" : ""}">
    ${isCutOff && html`<p class="banner" role="alert">The connection is lost, so these figures are old. Reconnecting…</p>`}
    <${Summary} ...${{ market, markets, tickers, tape }} />
    <${Charts} ...${{ market, book }} />
    <${BookPanel} ...${{ market, book, tape }} onPick=${(price) => pickedPrice.set(price)} />
    <div class="side">
      <${OrderForm} ...${{ market, account, book, pickedPrice }} />
      <${TapePanel} ...${{ market, tape }} />
    </div>
    <${Activity} ...${{ market, markets, account }} />
    <footer>
      <a href="https://www.tradingview.com/" target="_blank" rel="noreferrer">TradingView Lightweight Charts™ Copyright (c) 2025 TradingView, Inc.</a>
      ${" · "}<a href="NOTICE.txt" target="_blank">Notices</a>
    </footer>
  </div>`;
}

function Charts({ market, book }) {
  const [view, setView] = useState("candles");
  const [interval, chooseInterval] = useState("15m");
  return html`<section class="charts" aria-label="Charts">
    <header class="toolbar">
      <${Tabs} label="Chart" look="pills" tabs=${VIEWS} value=${view} onChange=${setView} />
      ${view === "candles" && html`<${Tabs} label="Interval" look="pills" tabs=${INTERVALS} value=${interval} onChange=${chooseInterval} />`}
    </header>
    ${view === "candles"
      ? html`<${CandleChart} key=${interval} market=${market} interval=${interval} />`
      : html`<${DepthChart} market=${market} book=${book} />`}
  </section>`;
}
