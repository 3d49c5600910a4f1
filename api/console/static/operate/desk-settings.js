// The desk's mode and settings. Their names, units and bounds come from the exchange.

import { amount, percent, words } from "../lib/format.js";
import { html } from "../lib/preact.js";
import { Badge, Panel } from "../ui/index.js";
import { Act, useMay } from "./common.js";
import { TermsForm } from "./terms-form.js";

export const MODES = {
  HL_MODE: { title: "Venue only" },
  NORMAL_MODE: { title: "Normal", limit: "normal_limit" },
  BETTING_MODE: { title: "Betting", limit: "betting_limit" },
};

// A setting goes in the first group whose pattern fits its name.
const GROUPS = { Routing: /_limit|exposure/, Hedging: /hedge|hysteresis|slippage/, "Limits and reserve": /volume|loss|reserve/, Venue: /./ };

export function Modes({ chosen, settings, then }) {
  const mayChange = useMay("markets");
  function card([mode, { title, limit }]) {
    const most = settings.find(({ name }) => name === limit);
    const effect = most
      ? `The house takes orders of up to ${amount(most.value)} ${most.unit}. Larger ones go to the venue.`
      : "The house takes no new risk. Every order that opens a position goes to the venue.";
    return html`<div key=${mode} class="mode ${mode === chosen ? "chosen" : ""}" role="group" aria-label=${title}>
      <div class="row between">
        <span><strong>${title}</strong> <code class="muted">${mode}</code></span>
        ${mode === chosen
          ? html`<${Badge} tone="warn">Chosen<//>`
          : mayChange &&
            html`<${Act} title="Switch the desk to ${mode}?" text="${effect} This starts with the next order. Open positions stay where they are."
              action="Switch" call=${["PATCH", "/desk/settings", { mode }]} done="The chosen mode is ${mode}." then=${then}>Switch<//>`}
      </div>
      <p class="muted">${effect}</p>
    </div>`;
  }
  return html`<section class="modes" aria-label="Routing mode">${Object.entries(MODES).map(card)}</section>`;
}

export function Settings({ settings, then }) {
  const groups = Object.fromEntries(Object.keys(GROUPS).map((title) => [title, []]));
  for (const setting of settings.filter(({ name }) => name !== "mode")) {
    groups[Object.keys(GROUPS).find((title) => GROUPS[title].test(setting.name))].push(termOf(setting));
  }
  return html`<${Panel} title="Settings">
    <${TermsForm} subject="the desk's settings" groups=${groups} mayChange=${useMay("markets")}
      warning="All of these change at once, or none does. The desk may trade at the venue straight away to meet them."
      call=${(texts) => ["PATCH", "/desk/settings", texts]} then=${then} />
  <//>`;
}

function termOf({ name, value, unit, least, most, default: usual }) {
  const isRatio = unit === "ratio";
  const shown = (figure) => (isRatio ? percent(figure).replace(",", "") : amount(figure));
  return {
    name,
    label: words(name.replace(/_ms$/, "")),
    value: shown(value),
    unit: isRatio ? null : unit,
    hint: `${shown(least)} to ${shown(most)}. Default ${shown(usual)}`,
  };
}
