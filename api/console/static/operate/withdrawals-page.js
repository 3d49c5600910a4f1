import { amount, dateTime, words } from "../lib/format.js";
import { html, useState } from "../lib/preact.js";
import { useUser } from "../session.js";
import { Badge, Loaded, Page, Panel, Table, Tabs } from "../ui/index.js";
import { Blocklist } from "./blocklist.js";
import { AccountLink, ActWithReason, cursorAfter, PAGE_ROWS, useAdmin, useMay, usePages } from "./common.js";
import { NoChains } from "./wallets-page.js";

const TABS = { review: "To review", open: "All open" };

const COLUMNS = [
  { title: "Withdrawal", cell: (row) => html`${row.id}<br /><small class="muted">${dateTime(row.requested_ms)}</small>` },
  { title: "From", cell: (row) => html`<${AccountLink} account=${row.account} />` },
  { title: "Amount", numeric: true, cell: (row) => html`<strong>${amount(row.amount)} ${row.asset}</strong><br /><small class="muted">fee ${amount(row.fee)}</small>` },
  { title: "To", cell: (row) => html`<code>${row.address}</code><br /><small class="muted">${row.chain} </small>${row.is_new_address && html`<${Badge} tone="warn">New address<//>`}` },
  { title: "Approved by", cell: (row) => html`<div class="prose">${row.approvers.join(", ") || "Nobody"}<br /><small class="muted">${row.approvers.length} of ${row.approvals_needed}</small></div>` },
  { title: "Stage", cell: (row) => html`<div class="prose">${words(row.stage)}<br /><small class="muted">${row.waits_for}</small></div>` },
];

export default function WithdrawalsPage() {
  const [gate, wallets] = [useAdmin("/withdrawals"), useAdmin("/wallets", 15_000)];
  const [tab, setTab] = useState("review");
  const { paused, operator, reason } = gate.data ?? {};
  return html`<${Page} title="Withdrawals" summary="Review what waits, block addresses, or pause everything."
    actions=${gate.data && html`<${Switch} paused=${paused} then=${gate.reload} />`}>
    ${paused && html`<div class="notice warn" role="status">Paused by ${operator ?? "an alert"}${reason && `: ${reason}`}</div>`}
    <${Loaded} state=${wallets}>
      ${({ chains }) =>
        chains.length
          ? html`<${Panel} title="Queue" flush actions=${html`<${Tabs} label="Which withdrawals" look="pills" tabs=${TABS} value=${tab} onChange=${setTab} />`}>
                <${Queue} key=${tab} toReview=${tab === "review"} />
              <//>
              <${Blocklist} />`
          : html`<${NoChains} />`}
    <//>
  <//>`;
}

function Switch({ paused, then }) {
  if (!useMay(paused ? "owner" : "accounts")) return null;
  const verb = paused ? "Resume" : "Pause";
  const text = paused
    ? "Requests are taken again, and every withdrawal that is due is signed and sent. If an alert paused them, find its cause first."
    : "New requests are refused and no withdrawal is signed, on any chain, until an owner resumes them. Those already signed still go out.";
  return html`<${ActWithReason} key=${verb} look=${paused ? "primary" : "danger"} title="${verb} all withdrawals?" text=${text} action=${verb}
    call=${(reason) => ["PUT", "/withdrawals", { paused: !paused, reason }]} done="Withdrawals are ${paused ? "open" : "paused"}." then=${then}>
    ${verb} withdrawals
  <//>`;
}

function Queue({ toReview }) {
  const [after, pager] = usePages(0);
  const queue = useAdmin(`/withdrawals/open?to_review=${toReview}&after=${after}&limit=${PAGE_ROWS}`);
  const review = { title: "Review", numeric: true, cell: (row) => !row.transaction && html`<${Review} withdrawal=${row} then=${queue.reload} />` };
  const columns = useMay("accounts") ? [...COLUMNS, review] : COLUMNS;
  return html`<${Loaded} state=${queue}>
    ${(rows) => html`<${Table} cards label="Withdrawals" columns=${columns} rows=${rows} rowKey=${(row) => row.id}
      empty=${toReview ? "Nothing waits for review" : "No withdrawal is open"} />${pager(cursorAfter(rows, "id"))}`}
  <//>`;
}

function Review({ withdrawal: { id, account, asset, address, chain, approvers, approvals_needed, ...rest }, then }) {
  const [missing, name] = [approvals_needed - approvers.length, useUser()?.name];
  const sum = `${amount(rest.amount)} ${asset}`;
  const call = (verb) => (reason) => ["POST", `/withdrawals/${id}/${verb}`, { reason }];
  const next = missing > 1 ? "Another operator must approve it too." : "Yours is the last approval. Once it is signed, it cannot be taken back.";
  return html`<div class="row end unbroken">
    ${missing > 0 && !approvers.includes(name) &&
    html`<${ActWithReason} look="small primary" danger=${false} title="Approve withdrawal ${id}?" action="Approve" call=${call("approve")}
      text=${html`${sum}, less the fee, goes from account ${account} to <code>${address}</code> on ${chain}. ${next}`}
      done="Approved withdrawal ${id}." then=${then}>Approve<//>`}
    <${ActWithReason} title="Reject withdrawal ${id}?" action="Reject" call=${call("reject")} done="Rejected withdrawal ${id}." then=${then}
      text="${sum} goes back to account ${account}, whose owner is shown your reason.">Reject<//>
  </div>`;
}
