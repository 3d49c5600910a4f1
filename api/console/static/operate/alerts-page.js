import { words } from "../lib/format.js";
import { html, useState } from "../lib/preact.js";
import { Badge, Page, plain, Select, TablePanel, time } from "../ui/index.js";
import { AccountLink, useAdmin } from "./common.js";

export const ALERT_COLUMNS = [
  time("time_ms"),
  { title: "Kind", cell: (row) => html`<${Badge} tone="warn">${words(row.kind)}<//>` },
  { title: "Account", cell: (row) => html`<${AccountLink} account=${row.account} />` },
  plain("Market", "symbol"),
  { title: "Message", cell: (row) => html`<div class="prose wide">${row.message} ${row.paused_withdrawals && html`<${Badge} tone="down">Paused withdrawals<//>`}</div>` },
];

export default function AlertsPage() {
  const alerts = useAdmin("/alerts");
  const [kind, setKind] = useState("");
  const kinds = { "": "All", ...Object.fromEntries((alerts.data ?? []).map((alert) => [alert.kind, words(alert.kind)])) };
  const data = alerts.data?.filter((alert) => !kind || alert.kind === kind);
  return html`<${Page} title="Alerts" summary="The latest 100 from surveillance, risk and reconciliation, newest first."
    actions=${html`<${Select} label="Kind" options=${kinds} value=${kind} onChange=${setKind} />`}>
    <${TablePanel} label="Alerts" columns=${ALERT_COLUMNS} state=${{ ...alerts, data }} empty="Nothing has raised an alert" />
  <//>`;
}
