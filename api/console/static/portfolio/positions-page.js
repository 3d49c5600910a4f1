// Every position, with the margin behind it.

import { signed } from "../lib/api.js";
import { add, divide, signOf, subtract } from "../lib/decimal.js";
import { amount, percent, signedAmount, trend } from "../lib/format.js";
import { useLoad } from "../lib/loading.js";
import { html, useState } from "../lib/preact.js";
import { positionColumns } from "../trade/activity.js";
import { loadMarkets, nameOf } from "../trade/markets.js";
import { Button, Dialog, Field, Form, Loaded, Page, Panel, Select, Stat, TablePanel, toast, useFields } from "../ui/index.js";

export default function PositionsPage() {
  const markets = useLoad(loadMarkets);
  return html`<${Page} title="Positions" summary="A position is liquidated when the mark reaches its liquidation price.">
    <${Loaded} state=${markets}>${(listed) => html`<${Positions} markets=${listed} />`}<//>
  <//>`;
}

function Positions({ markets }) {
  const account = useLoad(() => signed("GET", "/fapi/v3/account"), [], { everyMs: 2000 });
  const [adjusted, setAdjusted] = useState(null);
  const adjust = ({ isolated, symbol }) => isolated && html`<${Button} look="small" onClick=${() => setAdjusted(symbol)}>Adjust margin<//>`;
  const columns = positionColumns(markets, account.reload).toSpliced(-1, 0, { title: "", numeric: true, cell: adjust });
  return html`<${Loaded} state=${account}>
    ${({ assets, positions }) => {
      const open = positions.filter((each) => signOf(each.positionAmt));
      const position = open.find(({ symbol }) => symbol === adjusted);
      return html`
        ${assets.map((wallet) => html`<${Margin} wallet=${wallet} positions=${open} />`)}
        <${TablePanel} title="Open positions" cards label="Positions" columns=${columns} rows=${open} rowKey=${(row) => row.symbol} empty="No positions" />
        ${position && html`<${Adjust} position=${position} onChanged=${account.reload} onClose=${() => setAdjusted(null)} />`}
      `;
    }}
  <//>`;
}

/** Isolated positions stand on their own margin, so the ratio leaves them out. */
function Margin({ wallet, positions }) {
  const isolated = positions.filter((each) => each.isolated && each.marginAsset === wallet.asset);
  const needed = subtract(wallet.maintMargin, add(...isolated.map((each) => each.maintMargin)));
  const equity = add(wallet.crossWalletBalance, wallet.crossUnPnl);
  return html`<${Panel}>
    <dl class="stats">
      <${Stat} label="Margin balance">${amount(wallet.marginBalance, 2)} ${wallet.asset}<//>
      <${Stat} label="Unrealised profit" tone=${trend(wallet.unrealizedProfit)}>${signedAmount(wallet.unrealizedProfit, 2)}<//>
      <${Stat} label="Available">${amount(wallet.availableBalance, 2)}<//>
      <${Stat} label="Maintenance margin">${amount(wallet.maintMargin, 2)}<//>
      <${Stat} label="Cross margin ratio">${signOf(equity) > 0 ? percent(divide(needed, equity), 2) : "–"}<//>
    </dl>
  <//>`;
}

function Adjust({ position: { symbol, marginAsset, isolatedWallet, liquidationPrice }, onChanged, onClose }) {
  const [terms, bind] = useFields({ type: "1", amount: "" });
  async function adjust() {
    await signed("POST", "/fapi/v1/positionMargin", { symbol, ...terms });
    toast("Margin changed");
    onChanged();
    onClose();
  }
  return html`<${Dialog} title="Margin of ${nameOf(symbol, true)}" onClose=${onClose}>
    <dl class="stats">
      <${Stat} label="Margin">${amount(isolatedWallet, 2)} ${marginAsset}<//>
      <${Stat} label="Liquidation price" tone="warn">${amount(signOf(liquidationPrice) ? liquidationPrice : null)}<//>
    </dl>
    <${Form} label="Adjust margin" submit="Change margin" onSubmit=${adjust} onCancel=${onClose}>
      <div class="fields">
        <${Select} label="Change" options=${{ 1: "Add", 2: "Remove" }} ...${bind("type")} />
        <${Field} label="Amount" decimal required unit=${marginAsset} ...${bind("amount")} />
      </div>
    <//>
  <//>`;
}
