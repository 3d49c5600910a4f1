// What the scheduled audit last found, and what the exchange has published.

import { admin, get } from "../lib/api.js";
import { amount, dateTime, words } from "../lib/format.js";
import { useLoad } from "../lib/loading.js";
import { html } from "../lib/preact.js";
import { ALERT_COLUMNS } from "../operate/alerts-page.js";
import { Solvency } from "../portfolio/solvency.js";
import { Badge, figure, Loaded, Page, Panel, Stat, TablePanel, time } from "../ui/index.js";

const LIVE = { everyMs: 3000 };
const TONES = { passed: "up", differs: "down", incomplete: "warn", waiting: "muted" };
const CLAIMS = {
  chain: "Every command has its checksums and extends the hash chain",
  events: "The stored events are a fresh replay's, byte for byte",
  journal: "Each entry sums to zero, and balances move by its lines",
  holds: "Held funds are what open orders and withdrawals need",
  positions: "Each position is the sum of its trades, and longs equal shorts",
  desk: "The house's positions mirror customers', and its accounts add up",
  clickhouse: "Each table has just the rows that the log gives",
  venue: "Fills, fees, funding and positions are the venue's",
  solvency: "The chains have what the books say, and that covers what is owed",
};
const CHECK_COLUMNS = [
  { title: "Check", cell: ([name]) => html`<code>${name}</code>` },
  { title: "Outcome", cell: ([, outcome]) => html`<${Badge} tone=${TONES[outcome]}>${words(outcome)}<//>` },
  { title: "Passes if", cell: ([name]) => html`<div class="prose muted">${CLAIMS[name]}</div>` },
];
const ROOT_COLUMNS = [time("time_ms"), figure("After command", "sequence"), { title: "Root", cell: ({ root }) => html`<code>${root}</code>` }];

export default function ReconciliationPage() {
  const health = useLoad(() => get("/health"), [], LIVE);
  const alerts = useLoad(() => admin("GET", "/alerts?limit=20"), [], LIVE);
  const roots = useLoad(() => get("/sapi/v1/liabilities"), [], LIVE);
  return html`<${Page} title="Reconciliation" summary="On a schedule, the log is replayed and everything else is compared with it.">
    <${Loaded} state=${health}>${(found) => html`<${LastRun} ...${found.reconciliation} isPaused=${found.withdrawals_paused} />`}<//>
    <${TablePanel} title="Latest alerts" label="Alerts" columns=${ALERT_COLUMNS} state=${alerts} empty="No alerts" />
    <${TablePanel} title="Published liabilities" label="Roots" columns=${ROOT_COLUMNS} state=${roots} empty="No root has been published" />
    ${roots.data?.[0] && html`<${Solvency} published=${roots.data[0]} />`}
  <//>`;
}

function LastRun({ outcome, time_ms, last_sequence, head, checks, isPaused }) {
  return html`
    <${Panel}>
      <dl class="stats">
        <${Stat} label="Outcome" tone=${TONES[outcome]}>${words(outcome)}<//>
        <${Stat} label="Last run (UTC)">${dateTime(time_ms)}<//>
        <${Stat} label="Up to command">${amount(last_sequence || null)}<//>
        <${Stat} label="Withdrawals" tone=${isPaused && "down"}>${isPaused ? "Paused" : "Open"}<//>
      </dl>
      ${head && html`<p class="muted">Keep the log's head where operators cannot change it: <code>${head}</code></p>`}
    <//>
    <${TablePanel} title="Checks" columns=${CHECK_COLUMNS} rows=${Object.entries(checks)} empty="No run has ended since this gateway started" />
  `;
}
