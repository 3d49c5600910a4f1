// The spot and futures wallets, and transfers between them.

import { get, signed } from "../lib/api.js";
import { add, compare, multiply, signOf } from "../lib/decimal.js";
import { amount, signedAmount, trend } from "../lib/format.js";
import { useLoad } from "../lib/loading.js";
import { html, useState } from "../lib/preact.js";
import { assetColumn, Button, figure, Loaded, Page, Panel, Stat, TablePanel } from "../ui/index.js";
import { Transfer } from "./transfer.js";

const UNIT = "USDT";

const SPOT_COLUMNS = [
  assetColumn,
  figure("Total", "total"),
  figure("Available", "free"),
  figure("On hold", "locked"),
  figure(`Value in ${UNIT}`, "value", 2),
];
const FUTURES_COLUMNS = [
  assetColumn,
  figure("Wallet", "walletBalance", 2),
  figure("Unrealised", "unrealizedProfit", 2),
  figure("Margin in use", "initialMargin", 2),
  figure("Available", "availableBalance", 2),
  figure("Can be moved out", "maxWithdrawAmount", 2),
];

export default function BalancesPage() {
  const wallets = useLoad(loadWallets, [], { everyMs: 3000 });
  const [isMoving, setMoving] = useState(false);
  const actions = html`
    <a class="button primary" href="#/deposit">Deposit</a>
    <a class="button" href="#/withdraw">Withdraw</a>
    <${Button} disabled=${!wallets.data?.futures.assets.length} onClick=${() => setMoving(true)}>Transfer<//>
  `;
  return html`<${Page} title="Balances" summary="Spot assets are valued at their last trade against ${UNIT}." actions=${actions}>
    <${Loaded} state=${wallets}>
      ${({ spot, futures }) => html`
        <${Totals} spot=${spot} futures=${futures} />
        <${TablePanel} title="Spot wallet" label="Spot balances" columns=${SPOT_COLUMNS} rows=${spot} empty="Nothing here yet. Make a deposit to start." />
        <${TablePanel} title="Futures wallet" cards label="Futures balances" columns=${FUTURES_COLUMNS} rows=${futures.assets} empty="No perpetual is listed" />
        ${isMoving && html`<${Transfer} spot=${spot} futures=${futures.assets} onMoved=${wallets.reload} onClose=${() => setMoving(false)} />`}
      `}
    <//>
  <//>`;
}

function Totals({ spot, futures: { totalMarginBalance, totalUnrealizedProfit } }) {
  const spotValue = add(...spot.map((each) => each.value ?? "0"));
  return html`<${Panel}>
    <dl class="stats">
      <${Stat} label="Total value">${amount(add(spotValue, totalMarginBalance), 2)} ${UNIT}<//>
      <${Stat} label="Spot">${amount(spotValue, 2)}<//>
      <${Stat} label="Futures">${amount(totalMarginBalance, 2)}<//>
      <${Stat} label="Unrealised profit" tone=${trend(totalUnrealizedProfit)}>${signedAmount(totalUnrealizedProfit, 2)}<//>
    </dl>
  <//>`;
}

/** An asset that has not traded against the unit has no `value`. */
async function loadWallets() {
  const [{ balances }, futures, tickers] = await Promise.all([
    signed("GET", "/api/v3/account", { omitZeroBalances: true }),
    signed("GET", "/fapi/v3/account"),
    get("/api/v3/ticker/price"),
  ]);
  const spot = balances.map((balance) => {
    const total = add(balance.free, balance.locked);
    const price = balance.asset === UNIT ? "1" : tickers.find(({ symbol }) => symbol === balance.asset + UNIT)?.price;
    return { ...balance, total, value: signOf(price) ? multiply(total, price) : null };
  });
  return { spot: spot.sort((a, b) => compare(b.value ?? "0", a.value ?? "0")), futures };
}
