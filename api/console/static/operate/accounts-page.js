import { admin, queryOf } from "../lib/api.js";
import { words } from "../lib/format.js";
import { html, useState } from "../lib/preact.js";
import { navigate } from "../lib/router.js";
import { Badge, Field, Loaded, Page, Panel, Search, Table } from "../ui/index.js";
import { AccountLink, PAGE_ROWS, useAdmin, usePages } from "./common.js";

const COLUMNS = [
  { title: "Account", cell: (row) => html`<${AccountLink} account=${row.account} />` },
  { title: "State", cell: (row) => html`<${Badge} tone=${row.frozen ? "down" : "up"}>${row.frozen ? "Frozen" : "Active"}<//>` },
  { title: "Rate limits", cell: (row) => words(row.tier.replace("-", " ")) },
  { title: "Fee tier", numeric: true, cell: (row) => row.fee_tier },
  { title: "Trade group", numeric: true, cell: (row) => row.trade_group },
];

export default function AccountsPage() {
  const [after, pager] = usePages(0);
  const page = useAdmin(`/accounts?after=${after}&limit=${PAGE_ROWS}`);
  return html`<${Page} title="Accounts" summary="Open one for its balances, positions, orders and keys." actions=${html`<${LookUp} />`}>
    <${Panel} flush>
      <${Loaded} state=${page}>
        ${({ accounts, next_after }) => html`<${Table} label="Accounts" columns=${COLUMNS} rows=${accounts} empty="No account is open" />${pager(next_after)}`}
      <//>
    <//>
  <//>`;
}

function LookUp() {
  const [text, setText] = useState("");
  return html`<${Search} submit="Look up" onSubmit=${async () => navigate(`/operate/accounts/${await numberOf(text)}`)}>
    <${Field} label="Number or name" required value=${text} onChange=${setText} />
  <//>`;
}

/** Digits are always a number, or a customer could take another's as their name. */
async function numberOf(text) {
  if (/^\d+$/.test(text)) return text;
  const { accounts } = await admin("GET", `/accounts?${queryOf({ name: text })}`);
  if (!accounts.length) throw new Error(`No account signs in as ${text}.`);
  return accounts[0].account;
}
