import { downloadCsv } from "../lib/download.js";
import { amount } from "../lib/format.js";
import { useLoad } from "../lib/loading.js";
import { html, useMemo, useState } from "../lib/preact.js";
import { loadMarkets } from "../trade/markets.js";
import { Button, Empty, Loaded, Page, Pager, Panel, Select, Table, Tabs, toast } from "../ui/index.js";
import { KINDS } from "./history-kinds.js";
import { History } from "./history.js";

const PAGE_ROWS = 25;
const MAX_DOWNLOAD_ROWS = 100_000;
const TABS = Object.fromEntries(Object.entries(KINDS).map(([name, { title }]) => [name, title]));

export default function HistoryPage() {
  const markets = useLoad(loadMarkets);
  return html`<${Page} title="History" summary="The newest first.">
    <${Loaded} state=${markets}>${(listed) => html`<${Kinds} markets=${listed} />`}<//>
  <//>`;
}

function Kinds({ markets }) {
  const [[tab, setTab], [name, setName]] = [useState("orders"), useState()];
  const { title, among, source } = KINDS[tab];
  const offered = among ? markets.filter(among) : [];
  const market = offered.find((each) => each.name === name) ?? offered[0];
  const file = `${market ? `${market.name}-` : ""}${tab}.csv`;
  return html`<${Panel} flush>
    <div class="bar"><${Tabs} label="History" tabs=${TABS} value=${tab} onChange=${setTab} /></div>
    ${among && !market
      ? html`<${Empty} title="No such market is listed" />`
      : html`<${Pages} key=${file} title=${title} file=${file} source=${source(market)}>
          ${market && html`<${Select} label="Market" options=${offered.map((each) => each.name)} value=${market.name} onChange=${setName} />`}
        <//>`}
  <//>`;
}

function Pages({ title, file, source, children }) {
  const history = useMemo(() => new History(source), []);
  const [start, setStart] = useState(0);
  const end = start + PAGE_ROWS;
  const rows = useLoad(() => history.newest(end + 1), [end]);
  const count = rows.data?.length ?? 0;
  return html`
    <div class="row between padded">
      <div class="row">${children}</div>
      <div class="row">
        ${count > 0 && html`<span class="muted">${start + 1}–${Math.min(end, count)}</span>`}
        <${Pager} onBack=${start > 0 && (() => setStart(start - PAGE_ROWS))} onForward=${count > end && (() => setStart(end))} />
        <${Button} look="small" disabled=${!count} onClick=${() => save(file, history, source.columns)}>Download CSV<//>
      </div>
    </div>
    ${history.hasGap && html`<p class="notice warn">One millisecond has 1,000 rows or more, and only its last 1,000 are here.</p>`}
    <${Loaded} state=${rows}>
      ${(found) => html`<${Table} label=${title} columns=${source.columns} rows=${found.slice(start, end)} />`}
    <//>
  `;
}

async function save(file, history, columns) {
  const rows = await history.newest(MAX_DOWNLOAD_ROWS);
  downloadCsv(file, columns.map(({ title }) => title), rows.map((row) => columns.map(({ value }) => value(row))));
  if (rows.length === MAX_DOWNLOAD_ROWS) toast(`The file has the newest ${amount(rows.length)} rows`, "warn");
  if (history.hasGap) toast("The file has only the last 1,000 rows of any one millisecond", "warn");
}
