// What was published with a root: all that is owed, and the assets that stand against it.

import { signOf } from "../lib/decimal.js";
import { html } from "../lib/preact.js";
import { assetColumn, Badge, figure, gain, hash, Panel, Table } from "../ui/index.js";

const NODE_TONES = { agrees: "up", surplus: "up", shortfall: "down", unchecked: "warn" };
const OWED_COLUMNS = [assetColumn, figure("Owed to customers", "owed"), figure("Customers' debts", "debt")];
const ASSET_COLUMNS = [
  figure("On chain", "on_chain"),
  figure("Made up", "made_up"),
  figure("At the venue", "at_venue"),
  { title: "Surplus", numeric: true, cell: ({ surplus }) => (surplus ? gain(surplus) : "–") },
];
const CHAIN_COLUMNS = [
  { title: "Chain", cell: ({ name }) => html`<strong>${name}</strong>` },
  figure("At block", "height"),
  { title: "Its node", cell: ({ node }) => html`<${Badge} tone=${NODE_TONES[node]}>${node}<//>` },
  hash("Hot wallet", "hot"),
  hash("Warm wallet", "warm"),
  hash("Cold wallet", "cold"),
];

export function Solvency({ published: { totals, debts, assets, chains } }) {
  const rows = Object.entries(totals)
    .filter(([asset, owed]) => signOf(owed) || debts[asset] || assets?.[asset])
    .map(([asset, owed]) => ({ asset, ...assets?.[asset], owed, debt: debts[asset] ?? "0" }));
  return html`<${Panel} title="Solvency" flush>
    <${Table} label="Solvency" columns=${chains ? [...OWED_COLUMNS, ...ASSET_COLUMNS] : OWED_COLUMNS} rows=${rows} empty="Nothing is owed" />
    ${chains && html`<${Table} label="Chains" columns=${CHAIN_COLUMNS} rows=${Object.entries(chains).map(([name, chain]) => ({ ...chain, name }))} />`}
    <p class="footnote">
      ${chains
        ? "The assets are the exchange's own statement, which the root does not cover. Made-up money has no chain behind it."
        : "This exchange is not connected to a chain, so it states no assets against these."}
    </p>
  <//>`;
}
