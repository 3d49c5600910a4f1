// The tables and their columns, as ClickHouse describes them.

import { useLoad } from "../lib/loading.js";
import { html } from "../lib/preact.js";
import { Loaded, Panel } from "../ui/index.js";
import { queryRecords } from "./query.js";

const COLUMNS = "SELECT table, name, type, comment FROM system.columns WHERE database = currentDatabase() ORDER BY table, position";

export function Schema() {
  const tables = useLoad(async () => [...Map.groupBy((await queryRecords(COLUMNS)).records, (column) => column.table)]);
  return html`<${Panel} title="Tables" flush>
    <div class="schema">
      <${Loaded} state=${tables}>
        ${(found) =>
          found.map(
            ([table, columns]) => html`<details>
              <summary class="mono">${table}</summary>
              <dl>${columns.map(({ name, type, comment }) => html`<dt class="mono">${name} <span class="muted">${type}</span></dt><dd class="muted">${comment}</dd>`)}</dl>
            </details>`,
          )}
      <//>
    </div>
  <//>`;
}
