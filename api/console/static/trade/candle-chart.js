import { amount, compact } from "../lib/format.js";
import { html, useLayoutEffect, useRef, useState } from "../lib/preact.js";
import { Empty, Loading } from "../ui/index.js";
import { CandlestickSeries, createChart, CrosshairMode, HistogramSeries } from "../vendor/lightweight-charts.js";
import { Candles } from "./candles.js";

const NEAR_THE_START = 50; // In candles.
const FIGURES = { O: "open", H: "high", L: "low", C: "close" };

export function CandleChart({ market, interval }) {
  const element = useRef();
  const [count, setCount] = useState(null);
  const [latest, setLatest] = useState(null);
  const [pointed, setPointed] = useState(null);
  useLayoutEffect(() => {
    const { chart, prices, volumes, volumeOf } = draw(element.current, market, interval);
    const candles = new Candles(market, interval, {
      showAll(all) {
        prices.setData(all.map((candle) => ({ ...candle })));
        volumes.setData(all.map(volumeOf));
        setCount(all.length);
        setLatest(all.at(-1));
      },
      showLatest(candle, total) {
        prices.update({ ...candle });
        volumes.update(volumeOf(candle));
        setCount(total);
        setLatest(candle);
      },
    });
    chart.timeScale().subscribeVisibleLogicalRangeChange((range) => range?.from < NEAR_THE_START && candles.loadOlder());
    chart.subscribeCrosshairMove(({ seriesData }) =>
      setPointed(seriesData.has(prices) ? { ...seriesData.get(prices), volume: seriesData.get(volumes)?.value } : null),
    );
    return () => {
      candles.close();
      chart.remove();
    };
  }, []);
  return html`<div class="candles">
    <div class="canvas" ref=${element} role="img" aria-label="Chart of ${count ?? 0} candles" />
    ${count === null && html`<${Loading} />`}
    ${count === 0 && html`<${Empty} title="Nothing has traded yet" />`}
    ${latest && html`<${Legend} market=${market} candle=${pointed ?? latest} />`}
  </div>`;
}

const priceText = (price, market) => amount(price.toFixed(market.pricePlaces), market.pricePlaces);

function Legend({ market, candle }) {
  const tone = candle.close < candle.open ? "down" : "up";
  return html`<div class="legend">
    ${Object.entries(FIGURES).map(
      ([letter, name]) => html`<span>${letter} <span class=${tone}>${priceText(candle[name], market)}</span></span>`,
    )}
    <span>Volume <span class=${tone}>${compact(candle.volume)}</span></span>
  </div>`;
}

function draw(element, market, interval) {
  const style = getComputedStyle(element);
  const [up, down, line, raised, muted] = ["up", "down", "line", "raised", "muted"].map((name) => style.getPropertyValue(`--${name}`));
  const chart = createChart(element, {
    autoSize: true,
    // The library's own logo needs an inline style. The page's footer credits it instead.
    layout: { background: { color: "transparent" }, textColor: muted, fontFamily: style.fontFamily, fontSize: 11, attributionLogo: false },
    localization: { locale: "en" },
    grid: { vertLines: { color: raised }, horzLines: { color: raised } },
    crosshair: { mode: CrosshairMode.Normal },
    handleScroll: { vertTouchDrag: false },
    rightPriceScale: { borderColor: line, entireTextOnly: true, scaleMargins: { top: 0.1, bottom: 0.22 } },
    timeScale: { borderColor: line, timeVisible: true, secondsVisible: interval === "1s", rightOffset: 4, barSpacing: 7 },
  });
  const volumes = chart.addSeries(HistogramSeries, { priceScaleId: "", lastValueVisible: false, priceLineVisible: false });
  volumes.priceScale().applyOptions({ scaleMargins: { top: 0.84, bottom: 0 } });
  const prices = chart.addSeries(CandlestickSeries, {
    upColor: up,
    wickUpColor: up,
    downColor: down,
    wickDownColor: down,
    borderVisible: false,
    priceFormat: { type: "custom", minMove: Number(market.tick), formatter: (price) => priceText(price, market) },
  });
  const volumeOf = ({ time, open, close, volume }) => ({ time, value: volume, color: `${close < open ? down : up}55` });
  return { chart, prices, volumes, volumeOf };
}
