// Every market's figures for the last 24 hours, kept live.

import { get } from "../lib/api.js";
import { useEffect, useMemo } from "../lib/preact.js";
import { Store } from "../lib/store.js";
import { followStreams } from "../lib/streams.js";
import { apiOf, nameOf } from "./markets.js";

/** A store of a map from a market's name to `{last, change, high, low, volume, turnover}`. */
export function useTickers() {
  const tickers = useMemo(() => new Store(new Map()), []);
  useEffect(() => {
    const sockets = [false, true].map((isPerpetual) => follow(tickers, isPerpetual));
    return () => sockets.forEach((socket) => socket.close());
  }, []);
  return tickers;
}

function follow(tickers, isPerpetual) {
  const streamed = new Set(); // Only changes are streamed, so a snapshot must not undo one.
  function put(symbol, last, change, high, low, volume, turnover) {
    tickers.value.set(nameOf(symbol, isPerpetual), { last, change, high, low, volume, turnover });
    tickers.changed();
  }
  return followStreams({
    isPerpetual,
    names: ["!ticker@arr"],
    onEvent(events) {
      for (const { s, c, P, h, l, v, q } of events) {
        streamed.add(s);
        put(s, c, P, h, l, v, q);
      }
    },
    async sync(isCurrent) {
      streamed.clear();
      for (const t of await get(`${apiOf(isPerpetual)}/ticker/24hr`)) {
        if (!isCurrent() || streamed.has(t.symbol)) continue;
        put(t.symbol, t.lastPrice, t.priceChangePercent, t.highPrice, t.lowPrice, t.volume, t.quoteVolume);
      }
    },
  });
}
