import { signed } from "../lib/api.js";
import { trim } from "../lib/decimal.js";
import { amount } from "../lib/format.js";
import { html } from "../lib/preact.js";
import { Button, Dialog, Field, Form, Select, toast, useFields } from "../ui/index.js";

const DIRECTIONS = { MAIN_UMFUTURE: "Spot to futures", UMFUTURE_MAIN: "Futures to spot" };

export function Transfer({ spot, futures, onMoved, onClose }) {
  const [terms, bind, change] = useFields({ type: "MAIN_UMFUTURE", asset: futures[0].asset, amount: "" });
  const isChosen = ({ asset }) => asset === terms.asset;
  const most = (terms.type === "MAIN_UMFUTURE" ? spot.find(isChosen)?.free : futures.find(isChosen).maxWithdrawAmount) ?? "0";
  async function move() {
    await signed("POST", "/sapi/v1/asset/transfer", terms);
    toast(`Moved ${amount(terms.amount)} ${terms.asset}`);
    onMoved();
    onClose();
  }
  return html`<${Dialog} title="Transfer between wallets" onClose=${onClose}>
    <${Form} label="Transfer" submit="Move funds" onSubmit=${move} onCancel=${onClose}>
      <div class="fields">
        <${Select} label="Direction" options=${DIRECTIONS} ...${bind("type")} />
        <${Select} label="Asset" options=${futures.map(({ asset }) => asset)} ...${bind("asset")} />
      </div>
      <${Field} label="Amount" decimal required unit=${terms.asset} ...${bind("amount")} />
      <div class="row between">
        <span class="muted">${amount(most)} ${terms.asset} can be moved</span>
        <${Button} look="small" onClick=${() => change({ amount: trim(most) })}>All<//>
      </div>
    <//>
  <//>`;
}
