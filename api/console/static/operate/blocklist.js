import { html } from "../lib/preact.js";
import { Field, Form, Loaded, Panel, plain, Table, useFields } from "../ui/index.js";
import { Act, askFirst, cursorAfter, PAGE_ROWS, useAdmin, useMay, usePages } from "./common.js";

const BLANK = { address: "", reason: "" };
const COLUMNS = [
  { title: "Address", cell: (row) => html`<code>${row.address}</code>` },
  { title: "Reason", cell: (row) => html`<div class="prose">${row.reason || "–"}</div>` },
  plain("Blocked by", "operator"),
];

const pathOf = (address) => `/blocklist/${encodeURIComponent(address)}`;

export function Blocklist() {
  const [after, pager] = usePages("");
  const blocked = useAdmin(`/blocklist?after=${encodeURIComponent(after)}&limit=${PAGE_ROWS}`);
  const unblock = {
    title: "Action",
    numeric: true,
    cell: ({ address }) => html`<${Act} title="Unblock this address?" action="Unblock" done="The address is unblocked." then=${blocked.reload}
      text=${html`Withdrawals to <code>${address}</code> are taken again, and those that were held go on.`} call=${["DELETE", pathOf(address)]}>Unblock<//>`,
  };
  const columns = useMay("owner") ? [...COLUMNS, unblock] : COLUMNS;
  return html`<${Panel} title="Blocklist" flush>
      <${Loaded} state=${blocked}>
        ${(rows) => html`<${Table} cards label="Blocklist" columns=${columns} rows=${rows} rowKey=${(row) => row.address} empty="No address is blocked" />
          ${pager(cursorAfter(rows, "address"))}`}
      <//>
    <//>
    ${useMay("accounts") && html`<${Panel} title="Block an address"><${NewBlock} then=${blocked.reload} /><//>`}`;
}

function NewBlock({ then }) {
  const [{ address, reason }, bind, change] = useFields(BLANK);
  async function block() {
    const isBlocked = await askFirst({
      title: "Block this address?",
      text: html`New withdrawals to <code>${address}</code> are refused on every chain, and those not yet signed wait. Only an owner can unblock it.`,
      action: "Block",
      call: ["PUT", pathOf(address.trim()), { reason }],
      done: "The address is blocked.",
    });
    if (!isBlocked) return;
    change(BLANK);
    then();
  }
  return html`<${Form} label="Block an address" submit="Review block" onSubmit=${block}>
    <div class="fields">
      <${Field} label="Address" required spellcheck=${false} ...${bind("address")} />
      <${Field} label="Reason" ...${bind("reason")} />
    </div>
  <//>`;
}
