import { admin } from "../lib/api.js";
import { compare } from "../lib/decimal.js";
import { amount, dateTime } from "../lib/format.js";
import { useLoad } from "../lib/loading.js";
import { html } from "../lib/preact.js";
import { gain, Loaded, Page, Panel, Stat } from "../ui/index.js";
import { TurnedOff, useMay } from "./common.js";
import { Exposure, Limits, Profit, VenueAccounts, VenueOrders } from "./desk-panels.js";
import { Modes, MODES, Settings } from "./desk-settings.js";
import { FundingForm } from "./funding-form.js";

async function loadDesk() {
  try {
    const [desk, settings] = await Promise.all([admin("GET", "/desk"), admin("GET", "/desk/settings")]);
    return { desk, settings };
  } catch (error) {
    if (error.status === 404) return {};
    throw error;
  }
}

export default function DeskPage() {
  const state = useLoad(loadDesk, [], { everyMs: 1000 });
  return html`<${Page} title="Desk" summary="The house takes the other side of small orders, hedges what builds up, and sends the rest to the venue.">
    <${Loaded} state=${state}>
      ${({ desk, settings }) =>
        desk
          ? html`<${Desk} desk=${desk} settings=${settings} then=${state.reload} />`
          : html`<${TurnedOff} title="There is no desk" command="tapeline demo --desk">
              It opens with the first dealer market. Connect a venue, as docs/venue.md describes, and list one under Listings. To see one at work:
            <//>`}
    <//>
  <//>`;
}

function Desk({ desk, settings, then }) {
  const { asset, held_by, breaker_open_until_ms: openUntilMs } = desk;
  return html`
    <${Panel}>
      <dl class="stats spread">
        <${Stat} label="Mode in force" tone=${held_by && "warn"}>${MODES[desk.mode].title}<//>
        <${Stat} label="House profit, ${asset}">${gain(desk.total_profit, 2)}<//>
        <${Stat} label="Reserve, ${asset}" tone=${compare(desk.reserve, desk.min_reserve) < 0 && "down"}>${amount(desk.reserve, 2)}<//>
        <${Stat} label="Least reserve">${amount(desk.min_reserve)}<//>
        <${Stat} label="Loss breaker" tone=${openUntilMs ? "down" : "up"}>${openUntilMs ? `Tripped until ${dateTime(openUntilMs)}` : "Not tripped"}<//>
      </dl>
    <//>
    ${held_by && html`<div class="notice warn" role="status">The rule ${held_by} sends all new risk to the venue. The chosen mode comes back when it clears.</div>`}
    <${Modes} chosen=${desk.chosen_mode} settings=${settings} then=${then} />
    <${Exposure} markets=${desk.markets} asset=${asset} />
    <div class="columns"><${Limits} limits=${desk.limits} /><${Profit} profit=${desk.profit} asset=${asset} /></div>
    <${VenueAccounts} accounts=${desk.venue_accounts} />
    <${VenueOrders} orders=${desk.venue_orders} />
    <${Settings} settings=${settings} then=${then} />
    ${useMay("owner") &&
    html`<${Panel}><${FundingForm} fund="the desk's reserve" asset=${asset} call=${(given) => ["POST", "/desk/reserve", given]} then=${then} /><//>`}
  `;
}
