// The customer's own proof that they are counted in what the exchange says it owes.

import { get, signed } from "../lib/api.js";
import { download } from "../lib/download.js";
import { amount, dateTime } from "../lib/format.js";
import { useLoad } from "../lib/loading.js";
import { html, useState } from "../lib/preact.js";
import { useUser } from "../session.js";
import { assetColumn, Button, Empty, Field, figure, Loaded, Page, Panel, Select, Table } from "../ui/index.js";
import { Solvency } from "./solvency.js";
import { verifyProof } from "./verify-proof.js";

const KEPT_ROOTS = 4; // The exchange gives proofs for no older ones.
const COLUMNS = [assetColumn, figure("Counted as yours", "own"), figure("Of all that is owed", "total")];

export default function ProofPage() {
  const roots = useLoad(() => get("/sapi/v1/liabilities", { limit: KEPT_ROOTS }));
  const [place, setPlace] = useState("0");
  const options = { ...roots.data?.map(({ time_ms }) => dateTime(time_ms)) };
  const choice = roots.data?.length > 1 && html`<${Select} label="Published (UTC)" options=${options} value=${place} onChange=${setPlace} />`;
  const none = html`<${Panel}><${Empty} title="No root has been published yet">Your proof will show here once the operator publishes one.<//><//>`;
  return html`<${Page} title="Proof of liabilities" summary="Your browser checks that your balances are counted in the published totals." actions=${choice}>
    <${Loaded} state=${roots}>
      ${({ [place]: published }) =>
        published ? html`<div class="columns"><${Inclusion} published=${published} /><${Root} ...${published} /></div><${Solvency} published=${published} />` : none}
    <//>
  <//>`;
}

function Root({ root, sequence, time_ms }) {
  const [seen, setSeen] = useState("");
  const isSame = seen.trim().toLowerCase() === root;
  return html`<${Panel} title="The published root">
    <code>${root}</code>
    <p class="muted">As of ${dateTime(time_ms)} UTC, after command ${amount(sequence)}.</p>
    <${Field} label="The root as you saw it elsewhere" value=${seen} onChange=${setSeen} spellcheck=${false}
      hint="This page comes from the exchange too. Compare its root with one that other customers read." />
    ${seen && html`<p class="notice ${isSame ? "up" : "down"}">${isSame ? "It is the same root." : "That is a different root."}</p>`}
  <//>`;
}

function Inclusion({ published }) {
  const { account } = useUser();
  const checked = useLoad(() => loadProof(published, account), [published]);
  const save = () => download("proof.json", JSON.stringify(checked.data.proof, null, 2), "application/json");
  return html`<${Panel} title="Your proof" actions=${checked.data?.proof && html`<${Button} look="small" onClick=${save}>Download proof<//>`}>
    <${Loaded} state=${checked}>
      ${({ proof, fault, absence }) => {
        if (absence) return html`<${Empty} title="There is no proof for you under this root">${absence}<//>`;
        if (fault) return html`<p class="notice down" role="alert">Not verified: ${fault}. Download the proof, and keep it as evidence.</p>`;
        const rows = Object.entries(proof.balances).map(([asset, own]) => ({ asset, own, total: published.totals[asset] }));
        return html`
          <p class="notice up" role="status">Verified in this browser: account ${account} is included under this root.</p>
          <${Table} label="Included balances" columns=${COLUMNS} rows=${rows} empty="You were counted as being owed nothing" />
          <p class="muted">Compare these with your own records. They add up spot, futures, and profit at the mark.</p>
        `;
      }}
    <//>
  <//>`;
}

async function loadProof(published, account) {
  let proof;
  try {
    proof = await signed("GET", "/sapi/v1/liabilities/proof", { sequence: published.sequence });
  } catch (error) {
    if (error.status === 404) return { absence: error.message };
    throw error;
  }
  return verifyProof(proof, published, account).then(() => ({ proof }), (error) => ({ proof, fault: error.message }));
}
