// The rows of the view `order_life`, under the command that caused each.

import { abs, signOf } from "../lib/decimal.js";
import { amount, words } from "../lib/format.js";
import { html } from "../lib/preact.js";
import { Badge, gain } from "../ui/index.js";

const SETS_TERMS = ["placed", "reduced", "moved"];

const terms = ({ price, quantity }) => [signOf(quantity) && amount(quantity), signOf(price) && `at ${amount(price)}`].filter(Boolean).join(" ");
const hold = (change) => (signOf(change) ? `${signOf(change) > 0 ? "holds" : "releases"} ${amount(abs(change))}` : "");
const note = (text) => html`<span class="muted">${text}</span>`;

/** An event has the whole order's terms, which would pass for those of a fill or a cancel. */
const event = (step) => html`${SETS_TERMS.includes(step.what) && terms(step)} ${note(hold(step.amount))}`;

const SOURCES = {
  commands: { title: "Command", tone: "warn", detail: terms },
  order_events: { title: "Event", tone: "muted", detail: event },
  fills: { title: "Trade", tone: "up", detail: (step) => html`${terms(step)} ${note(`in trade ${step.step}`)}` },
  journal: { title: "Journal", tone: "ledger", detail: (step) => html`${gain(step.amount)} ${step.asset} ${note(`in entry ${step.step}`)}` },
};

export function Timeline({ steps }) {
  return html`<ol class="timeline" aria-label="Timeline">
    ${[...Map.groupBy(steps, (step) => step.sequence)].map(
      ([sequence, caused]) => html`<li>
        <h3>Sequence ${sequence} <time class="muted">${caused[0].time} UTC</time></h3>
        <ol>${caused.map((step) => html`<${Step} step=${step} />`)}</ol>
      </li>`,
    )}
  </ol>`;
}

function Step({ step }) {
  const { title, tone, detail } = SOURCES[step.source];
  return html`<li><${Badge} tone=${tone}>${title}<//><strong>${words(step.what)}</strong><span>${detail(step)}</span></li>`;
}
