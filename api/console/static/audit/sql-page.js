// A query, its parameters and its result, beside the tables that it can read.

import { admin } from "../lib/api.js";
import { downloadCsv } from "../lib/download.js";
import { amount } from "../lib/format.js";
import { useLoad } from "../lib/loading.js";
import { html, useState } from "../lib/preact.js";
import { Button, Failure, Field, Form, Page, Panel, Select, Table, toast, useFields } from "../ui/index.js";
import { parametersOf, runQuery } from "./query.js";
import { Schema } from "./schema.js";

const SHOWN_ROWS = 500;
const DOWNLOAD_ROWS = 100_000;
const FIRST_QUERY = "SELECT time, symbol, trade_id, price, quantity\nFROM trades\nORDER BY time DESC\nLIMIT 20";
const NUMBER = /^(Nullable\()?(U?Int|Float|Decimal)/;

export default function SqlPage() {
  const [result, setResult] = useState(null);
  async function run(sql, params) {
    setResult(null);
    const startMs = performance.now();
    const found = await runQuery(sql, params, SHOWN_ROWS);
    setResult({ ...found, sql, params, elapsedMs: Math.round(performance.now() - startMs) });
  }
  return html`<${Page} title="SQL" summary="Read-only ClickHouse, with every command, order, trade and journal line.">
    <div class="workbench">
      <div class="stack"><${Editor} onRun=${run} />${result && html`<${Result} ...${result} />`}</div>
      <${Schema} />
    </div>
  <//>`;
}

function Editor({ onRun }) {
  const cookbook = useLoad(() => admin("GET", "/cookbook"));
  const [[sql, setSql], [picked, setPicked]] = [useState(FIRST_QUERY), useState("")];
  const [values, bind, change] = useFields({});
  const recipes = cookbook.data ?? {};
  const parameters = [...parametersOf(sql)];
  const titles = { "": "Choose a query", ...Object.fromEntries(Object.entries(recipes).map(([name, { title }]) => [name, title])) };
  function pick(name) {
    setPicked(name);
    if (!name) return;
    setSql(recipes[name].sql);
    change(recipes[name].example);
  }
  const runOnKey = ({ key, ctrlKey, metaKey, target }) => void (key === "Enter" && (ctrlKey || metaKey) && target.form.requestSubmit());
  const run = () => onRun(sql, Object.fromEntries(parameters.map(([name]) => [name, values[name] ?? ""])));
  return html`<${Panel}>
    <${Failure} error=${cookbook.error} retry=${cookbook.reload} />
    <${Form} label="Query" submit="Run" onSubmit=${run}>
      <${Select} label="Cookbook" options=${titles} value=${picked} onChange=${pick} />
      ${recipes[picked]?.sql === sql && html`<p class="muted">${recipes[picked].about.replaceAll("`", "")}</p>`}
      <textarea aria-label="SQL" aria-keyshortcuts="Control+Enter" rows="8" required spellcheck=${false} value=${sql}
        onInput=${({ target }) => setSql(target.value)} onKeyDown=${runOnKey} />
      ${parameters.length > 0 &&
      html`<div class="fields">${parameters.map(([name, type]) => html`<${Field} key=${name} label=${name} hint=${type} ...${bind(name)} />`)}</div>`}
    <//>
  <//>`;
}

function Result({ names, types, rows, isCut, sql, params, elapsedMs }) {
  const columns = names.map((title, place) => ({ title, numeric: NUMBER.test(types[place]), cell: (row) => row[place] }));
  async function save() {
    const all = isCut ? await runQuery(sql, params, DOWNLOAD_ROWS) : { rows };
    downloadCsv("query.csv", names, all.rows);
    if (all.isCut) toast(`The file has only the first ${amount(all.rows.length)} rows`, "warn");
  }
  const count = `${isCut ? "The first " : ""}${rows.length} ${rows.length === 1 ? "row" : "rows"}`;
  const actions = html`
    <span class=${isCut ? "warn" : "muted"} role="status">${count}, in ${amount(elapsedMs)} ms</span>
    <${Button} look="small" disabled=${!rows.length} onClick=${save}>Download CSV<//>
  `;
  return html`<${Panel} title="Result" actions=${actions} flush>
    <div class="result"><${Table} label="Result" columns=${columns} rows=${rows} empty="No rows" /></div>
  <//>`;
}
