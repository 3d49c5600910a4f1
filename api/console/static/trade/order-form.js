import { divide, fromUnits, isDecimal, multiply, roundDown, signOf } from "../lib/decimal.js";
import { amount } from "../lib/format.js";
import { html, useEffect } from "../lib/preact.js";
import { Store, useStore } from "../lib/store.js";
import { Checkbox, Field, Form, Select, Tabs, useFields } from "../ui/index.js";
import { Leverage } from "./leverage.js";
import { callOf, dialectOf, fieldsOf, lastingOf, TYPES } from "./order-terms.js";
import { place } from "./placing.js";

const SIDES = { BUY: "Buy", SELL: "Sell" };
const SHARES = { "25%": "0.25", "50%": "0.5", "75%": "0.75", Max: "1" };
// A market buy holds up to 5% more than it costs, and a perpetual's margin includes its fee.
const SPARING = "0.95";
const NO_FUNDS = new Store({});

export function OrderForm({ market, account, book, pickedPrice }) {
  const [values, bind, change] = useFields({ side: "BUY", type: "limit", lasting: "GTC", onMark: true });
  const funds = useStore(account?.funds ?? NO_FUNDS).data;
  useEffect(() => pickedPrice.listen((price) => change({ price })), []);
  const fields = fieldsOf(market, values);
  const types = Object.entries(TYPES).filter(([, type]) => type[dialectOf(market)]);
  const position = funds?.positions?.find((each) => each.symbol === market.symbol);
  const spent = market.isPerpetual || values.side === "BUY" ? market.quote : market.base;
  const available = funds?.available.get(spent);
  const given = (name) => (fields.has(name) && isDecimal(values[name]) && signOf(values[name]) > 0 ? values[name] : null);
  const price = given("price");
  const value = price && isDecimal(values.size) ? multiply(price, values.size) : null;

  function fillShare(share) {
    const part = multiply(available, share);
    const best = book.value?.[values.side === "BUY" ? "asks" : "bids"].levels[0];
    const limit = fields.has("stopLimit") ? given("stopLimit") : price; // A pair that buys holds for its stop, the dearer leg.
    const at = limit ?? given("trigger") ?? given("activation") ?? (best && fromUnits(best[0], market.pricePlaces));
    const isExact = limit && !market.isPerpetual;
    const budget = isExact ? part : multiply(multiply(part, SPARING), position?.leverage ?? "1");
    if (fields.has("amount")) at && change({ amount: roundDown(spent === market.base ? multiply(part, at) : part, market.tick) });
    else if (spent === market.base) change({ size: roundDown(part, market.lot) });
    else if (at) change({ size: roundDown(divide(budget, at), market.lot) });
  }

  return html`<section class="ticket" aria-label="New order">
    <${Tabs} label="Side" look="sides" tabs=${SIDES} ...${bind("side")} />
    ${position && html`<${Leverage} market=${market} position=${position} />`}
    <${Form} label="Order" onSubmit=${() => account && place(market, callOf(market, values))}
      submit=${account && `${SIDES[values.side]} ${market.base}`} tone=${values.side.toLowerCase()}>
      <${Select} label="Type" value=${values.type} options=${Object.fromEntries(types.map(([name, { title }]) => [name, title]))}
        onChange=${(type) => change({ type, lasting: "GTC" })} />
      <${Amounts} market=${market} fields=${fields} bind=${bind} />
      ${available && !fields.has("closesAll") &&
      html`<div class="shares" role="group" aria-label="Share of what is available">
        ${Object.entries(SHARES).map(([title, share]) => html`<button type="button" onClick=${() => fillShare(share)}>${title}</button>`)}
      </div>`}
      <${Options} market=${market} type=${values.type} fields=${fields} bind=${bind} />
      <dl class="sums">
        <dt>Available</dt>
        <dd>${amount(available, spent === market.base ? market.sizePlaces : market.pricePlaces)} ${spent}</dd>
        ${fields.has("price") && html`<dt>Order value</dt><dd>${amount(value, market.pricePlaces)} ${market.quote}</dd>`}
      </dl>
    <//>
    ${!account && html`<a class="button primary" href="#/sign-in">Sign in to trade</a>`}
  </section>`;
}

function Amounts({ market: { base, quote }, fields, bind }) {
  const field = (name, label, unit, placeholder) =>
    fields.has(name) && html`<${Field} decimal required=${!placeholder} ...${{ label, unit, placeholder }} ...${bind(name)} />`;
  return html`
    ${field("trigger", "Trigger", quote)}
    ${field("stopLimit", "Stop limit", quote, "At market")}
    ${field("trail", "Trail", "%")}
    ${field("activation", "Start at", quote, "Now")}
    ${field("price", "Price", quote)}
    ${field("amount", "Amount", quote)}
    ${field("size", "Size", base)}
    ${field("shown", "Iceberg", base, "Show all")}
  `;
}

function Options({ market, type, fields, bind }) {
  const box = (name, label) => fields.has(name) && html`<${Checkbox} label=${label} ...${bind(name)} />`;
  return html`
    ${fields.has("lasting") && html`<${Select} label="In force" options=${lastingOf(market, type)} ...${bind("lasting")} />`}
    ${fields.has("until") && html`<${Field} label="End (UTC)" type="datetime-local" required ...${bind("until")} />`}
    ${box("byAmount", `By amount of ${market.quote}`)}
    ${box("onMark", "Trigger on the mark price")}
    ${box("closesAll", "Close the whole position")}
    ${box("reduceOnly", "Reduce only")}
  `;
}
