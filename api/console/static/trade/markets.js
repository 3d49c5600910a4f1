// What is listed, with spot markets and perpetuals in one shape.

import { get } from "../lib/api.js";
import { placesOf, trim } from "../lib/decimal.js";

/** A market's `name` is unique, as BTCUSDT-PERP. Its `symbol` is what its `api` calls it. */
export async function loadMarkets() {
  const [spot, futures] = await Promise.all([get("/api/v3/exchangeInfo"), get("/fapi/v1/exchangeInfo")]);
  return [...spot.symbols.map((each) => marketOf(each, false)), ...futures.symbols.map((each) => marketOf(each, true))];
}

export const nameOf = (symbol, isPerpetual) => (isPerpetual ? `${symbol}-PERP` : symbol);
export const apiOf = (isPerpetual) => (isPerpetual ? "/fapi/v1" : "/api/v3");

function marketOf({ symbol, status, baseAsset, quoteAsset, filters }, isPerpetual) {
  const { tickSize, stepSize, minNotional, notional } = Object.assign({}, ...filters);
  return {
    name: nameOf(symbol, isPerpetual),
    api: apiOf(isPerpetual),
    symbol,
    isPerpetual,
    status,
    base: baseAsset,
    quote: quoteAsset,
    tick: trim(tickSize),
    lot: trim(stepSize),
    minValue: trim(minNotional ?? notional),
    pricePlaces: placesOf(tickSize),
    sizePlaces: placesOf(stepSize),
  };
}
