import { amount, percent } from "../lib/format.js";
import { html } from "../lib/preact.js";
import { Checkbox, Field, figure, Form, Page, Panel, Select, TablePanel, useFields } from "../ui/index.js";
import { askFirst, useAdmin, useMay } from "./common.js";
import { kindOf, PhaseBadge } from "./market-terms.js";

const KINDS = { spot: "Spot", perpetual: "Perpetual", dealer: "Dealer" };
const BLANK = { kind: "spot", base: "", quote: "USDT", tick: "", lot: "", coin: "", isHalted: false };

const COLUMNS = [
  { title: "Market", cell: (row) => html`<a href="#/operate/listings/${row.symbol}">${row.symbol}</a>` },
  { title: "Phase", cell: (row) => html`<${PhaseBadge} phase=${row.phase} />` },
  { title: "Kind", cell: kindOf },
  figure("Tick", "tick"),
  figure("Lot", "lot"),
  { title: "Maker fee", numeric: true, cell: (row) => percent(row.maker_fee) },
  { title: "Taker fee", numeric: true, cell: (row) => percent(row.taker_fee) },
  { title: "Band", numeric: true, cell: (row) => percent(row.band) },
  { title: "Smallest order", numeric: true, cell: (row) => `${amount(row.min_notional)} ${row.quote}` },
];

export default function ListingsPage() {
  const markets = useAdmin("/markets");
  return html`<${Page} title="Listings" summary="Each market's phase, fees and rules. A change takes effect at once.">
    <${TablePanel} label="Listings" columns=${COLUMNS} state=${markets} empty="No market is listed" />
    ${useMay("markets") && html`<${Panel} title="List a market"><${NewMarket} then=${markets.reload} /><//>`}
  <//>`;
}

function NewMarket({ then }) {
  const [{ kind, coin, isHalted, ...terms }, bind, change] = useFields(BLANK);
  async function list() {
    const symbol = `${terms.base}${terms.quote}${kind === "spot" ? "" : "-PERP"}`;
    const ofKind = { spot: {}, perpetual: { perpetual: true }, dealer: { coin } }[kind];
    const isListed = await askFirst({
      title: `List ${symbol}?`,
      text: `It starts ${isHalted ? "halted" : "trading at once"}, with the default fees and rules. Its tick of ${terms.tick} and lot of ${terms.lot} can never change, and it cannot be removed.`,
      action: "List",
      call: ["POST", "/markets", { ...terms, ...ofKind, phase: isHalted ? "halted" : "trading" }],
      done: `Listed ${symbol}.`,
    });
    if (!isListed) return;
    change(BLANK);
    then();
  }
  return html`<${Form} label="List a market" submit="Review listing" onSubmit=${list}>
    <div class="fields">
      <${Select} label="Kind" options=${KINDS} ...${bind("kind")} />
      <${Field} label="Base asset" placeholder="SOL" required ...${bind("base")} />
      <${Field} label="Quote asset" required ...${bind("quote")} />
      <${Field} label="Tick" placeholder="0.01" decimal required ...${bind("tick")} />
      <${Field} label="Lot" placeholder="0.01" decimal required ...${bind("lot")} />
      ${kind === "dealer" && html`<${Field} label="Coin at the venue" required ...${bind("coin")} />`}
    </div>
    <${Checkbox} label="Start halted, to set its rules first" ...${bind("isHalted")} />
  <//>`;
}
