import { signOf } from "../lib/decimal.js";
import { amount, dateTime, percent } from "../lib/format.js";
import { html } from "../lib/preact.js";
import { Badge, figure, Loaded, Page, Panel, Stat, TablePanel } from "../ui/index.js";
import { TurnedOff, useAdmin, useMay } from "./common.js";
import { FundingForm } from "./funding-form.js";

const PERPETUALS = [
  { title: "Market", cell: (row) => html`${row.symbol} ${row.stale && html`<${Badge} tone="down">Stale index<//>`}` },
  figure("Mark", "mark"),
  figure("Index", "index"),
  figure("Open interest", "open_interest"),
  { title: "Funding rate", numeric: true, cell: (row) => percent(row.funding_rate, 4) },
  { title: "Next funding (UTC)", numeric: true, cell: (row) => dateTime(row.next_funding_ms) },
];

export default function InsurancePage() {
  const [funds, perpetuals] = [useAdmin("/insurance"), useAdmin("/perpetuals")];
  return html`<${Page} title="Insurance" summary="The fund pays what a liquidated account cannot. What the fund cannot pay is bad debt.">
    <${Loaded} state=${funds}>
      ${(rows) =>
        rows.length
          ? html`${rows.map((fund) => html`<${Fund} key=${fund.asset} ...${fund} then=${funds.reload} />`)}
              <${TablePanel} title="What it covers" label="Perpetuals" columns=${PERPETUALS} state=${perpetuals} />`
          : html`<${TurnedOff} title="No perpetual is listed" command="tapeline market add BTC USDT tick=0.1 lot=0.001 --perpetual --data data">
              Only perpetuals need a fund. List one under Listings, or with:
            <//>`}
    <//>
  <//>`;
}

function Fund({ asset, insurance_fund, bad_debt, then }) {
  return html`<${Panel} title="${asset} fund">
    <dl class="stats spread">
      <${Stat} label="In the fund">${amount(insurance_fund, 2)} ${asset}<//>
      <${Stat} label="Bad debt" tone=${signOf(bad_debt) > 0 && "down"}>${amount(bad_debt)} ${asset}<//>
    </dl>
    ${useMay("owner") && html`<${FundingForm} fund="the insurance fund" asset=${asset} call=${(given) => ["POST", "/insurance", { ...given, asset }]} then=${then} />`}
  <//>`;
}
