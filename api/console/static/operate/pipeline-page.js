import { amount, words } from "../lib/format.js";
import { html } from "../lib/preact.js";
import { Badge, figure, Loaded, Page, Panel, plain, Stat, TablePanel } from "../ui/index.js";
import { useAdmin } from "./common.js";
import { Diagram } from "./diagram.js";

const STATES = { ok: ["up", "Healthy"], degraded: ["warn", "Degraded"], down: ["down", "Down"] };
const RECONCILIATION_TONES = { passed: "up", differs: "down", incomplete: "warn" };
const PROCESS_TONES = { active: "up", standby: "muted", unready: "warn", silent: "down" };

const PROCESSES = [
  plain("Address", "address"),
  plain("Role", "role"),
  { title: "State", cell: (row) => html`<${Badge} tone=${PROCESS_TONES[row.state]}>${words(row.state)}<//>` },
  figure("Batch", "batch"),
];
const CHAINS = [
  plain("Chain", "name"),
  { title: "State", cell: (row) => html`<${Badge} tone=${row.problem ? "down" : "up"}>${row.problem || "Scanning"}<//>` },
  figure("Head", "head_height"),
  figure("Blocks behind", "lag_blocks"),
];

export default function PipelinePage() {
  const status = useAdmin("/status", 1000);
  return html`<${Page} title="Pipeline" summary="One log of commands, and everything that follows from it. Rates cover the last 5 seconds.">
    <${Loaded} state=${status}>
      ${({ problems, stages, processes, chains }) => html`
        <${Panel}><${Figures} status=${status.data} isStale=${Boolean(status.error)} /><//>
        ${problems.map((problem) => html`<div class="notice warn sentence">${problem}</div>`)}
        <div class="panel padded drawing"><${Diagram} stages=${stages} isStale=${Boolean(status.error)} /></div>
        ${processes.length > 0 && html`<${TablePanel} title="Processes" columns=${PROCESSES} rows=${processes} />`}
        ${chains.length > 0 && html`<${TablePanel} title="Chains" columns=${CHAINS} rows=${chains} />`}
      `}
    <//>
  <//>`;
}

function Figures({ status, isStale }) {
  const [tone, state] = isStale ? ["muted", "Unknown"] : STATES[status.state];
  const alerts = Object.values(status.open_alerts).reduce((sum, count) => sum + count, 0);
  return html`<dl class="stats spread">
    <${Stat} label="Exchange" tone=${tone}>${state}<//>
    <${Stat} label="Reconciliation" tone=${RECONCILIATION_TONES[status.reconciliation] ?? "muted"}>${words(status.reconciliation)}<//>
    <${Stat} label="Withdrawals" tone=${status.withdrawals_paused && "warn"}>${status.withdrawals_paused ? "Paused" : "Open"}<//>
    <${Stat} label="Open alerts" tone=${alerts > 0 && "warn"}>${amount(alerts)}<//>
    <${Stat} label="Liquidations">${amount(status.open_liquidations)}<//>
    <${Stat} label="Sockets">${amount(status.sockets)}<//>
    ${status.funds.map((fund) => html`<${Stat} label="Insurance, ${fund.asset}">${amount(fund.insurance_fund, 2)}<//>`)}
  </dl>`;
}
