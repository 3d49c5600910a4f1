import { queryOf } from "../lib/api.js";
import { words } from "../lib/format.js";
import { html, useState } from "../lib/preact.js";
import { Field, Loaded, Page, Panel, plain, Search, Table, time, useFields } from "../ui/index.js";
import { cursorAfter, PAGE_ROWS, useAdmin, usePages } from "./common.js";

const COLUMNS = [
  time("time_ms"),
  { title: "Operator", cell: (row) => html`<strong>${row.operator}</strong>` },
  { title: "Action", cell: (row) => words(row.action) },
  plain("Target", "target"),
  { title: "Details", cell: (row) => html`<div class="prose wide">${inWords(row.details)}</div>` },
  { title: "Command", numeric: true, cell: (row) => row.sequence },
];

export default function LogPage() {
  const [filter, bind] = useFields({ operator: "", target: "" });
  const [query, setQuery] = useState("");
  const form = html`<${Search} submit="Filter" onSubmit=${() => setQuery(queryOf(filter))}>
    <${Field} label="Operator" ...${bind("operator")} />
    <${Field} label="Target" placeholder="account 7" ...${bind("target")} />
  <//>`;
  return html`<${Page} title="Log" summary="What operators have done, newest first. Each line is a command in the exchange's own log." actions=${form}>
    <${Panel} flush><${Actions} key=${query} query=${query} /><//>
  <//>`;
}

function Actions({ query }) {
  const [before, pager] = usePages("");
  return html`<${Loaded} state=${useAdmin(`/actions?${queryOf({ before, limit: PAGE_ROWS })}&${query}`, 10_000)}>
    ${(rows) => html`<${Table} label="Actions" columns=${COLUMNS} rows=${rows} empty="No such action" />${pager(cursorAfter(rows, "sequence"))}`}
  <//>`;
}

function inWords(value) {
  if (typeof value === "boolean") return value ? "yes" : "no";
  if (typeof value !== "object" || value === null) return String(value);
  if (Array.isArray(value)) return value.map(inWords).join(", ") || "none";
  return Object.entries(value).map(([name, part]) => `${name.replaceAll("_", " ")}: ${inWords(part)}`).join(" · ");
}
