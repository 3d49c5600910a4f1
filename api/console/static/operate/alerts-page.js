import { dateTime, words } from "../lib/format.js";
import { html, useState } from "../lib/preact.js";
import { Badge, Loaded, Page, Panel, Select, Table } from "../ui/index.js";
import { AccountLink, useAdmin } from "./common.js";

const COLUMNS = [
  { title: "Time, UTC", cell: (row) => dateTime(row.time_ms) },
  { title: "Kind", cell: (row) => html`<${Badge} tone="warn">${words(row.kind)}<//>` },
  { title: "Account", cell: (row) => html`<${AccountLink} account=${row.account} />` },
  { title: "Market", cell: (row) => row.symbol ?? "–" },
  { title: "Message", cell: (row) => html`<div class="prose wide">${row.message} ${row.paused_withdrawals && html`<${Badge} tone="down">Paused withdrawals<//>`}</div>` },
];

export default function AlertsPage() {
  const alerts = useAdmin("/alerts");
  const [kind, setKind] = useState("");
  const kinds = { "": "All", ...Object.fromEntries((alerts.data ?? []).map((alert) => [alert.kind, words(alert.kind)])) };
  return html`<${Page} title="Alerts" summary="The latest 100 from surveillance, risk and reconciliation, newest first."
    actions=${html`<${Select} label="Kind" options=${kinds} value=${kind} onChange=${setKind} />`}>
    <${Panel} flush>
      <${Loaded} state=${alerts}>
        ${(rows) => html`<${Table} label="Alerts" columns=${COLUMNS} rows=${rows.filter((row) => !kind || row.kind === kind)} empty="Nothing has raised an alert" />`}
      <//>
    <//>
  <//>`;
}
