import { amount } from "../lib/format.js";
import { html } from "../lib/preact.js";
import { Field, Form, useFields } from "../ui/index.js";
import { askFirst } from "./common.js";

const BLANK = { account: "", amount: "" };
const keys = new Map(); // Of the payments that are not known to be made, by their terms.

/** Gives an account's money to one of the house's funds. `call` is a function of `{account, amount}`. */
export function FundingForm({ fund, asset, call, then }) {
  const [given, bind, change] = useFields(BLANK);
  async function give() {
    const sum = `${amount(given.amount)} ${asset}`;
    const terms = JSON.stringify(call(given));
    if (!keys.has(terms)) keys.set(terms, `console-${crypto.getRandomValues(new BigUint64Array(1))}`);
    const isGiven = await askFirst({
      title: `Add to ${fund}?`,
      text: `${sum} leaves the spot wallet of account ${given.account} for ${fund}. It cannot be taken back.`,
      action: `Add ${sum}`,
      call: [...call(given), keys.get(terms)],
      done: `Added ${sum} to ${fund}.`,
    });
    if (!isGiven) return;
    keys.delete(terms);
    change(BLANK);
    then();
  }
  return html`<${Form} label="Add to ${fund}" submit="Review payment" onSubmit=${give}>
    <div class="terms">
      <h3>Add to ${fund}</h3>
      <${Field} label="From account" inputmode="numeric" pattern="[0-9]+" required ...${bind("account")} />
      <${Field} label="Amount" unit=${asset} decimal required ...${bind("amount")} />
    </div>
  <//>`;
}
