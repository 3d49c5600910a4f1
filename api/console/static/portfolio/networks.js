// What the deposit and withdrawal pages share: the choice of a coin and its network, and a history.

import { signed } from "../lib/api.js";
import { useLoad } from "../lib/loading.js";
import { html, useState } from "../lib/preact.js";
import { Empty, Loaded, Pager, Panel, Select, TablePanel, useFields } from "../ui/index.js";

const PAGE_ROWS = 20;
const EVERY_MS = 2000;

/** The child is a function of `{coin, network, choice, reload}`, where `choice` is the two selects. */
export function WithNetwork({ children }) {
  const coins = useLoad(() => signed("GET", "/sapi/v1/capital/config/getall"), [], { everyMs: EVERY_MS });
  const [chosen, bind] = useFields({});
  function show(listed) {
    const offered = listed.filter(({ networkList }) => networkList.length);
    if (!offered.length) return html`<${NoChain} />`;
    const coin = offered.find((each) => each.coin === chosen.coin) ?? offered[0];
    const network = coin.networkList.find((each) => each.network === chosen.network) ?? coin.networkList[0];
    const choice = html`<div class="fields">
      <${Select} label="Coin" options=${offered.map((each) => each.coin)} ...${bind("coin")} value=${coin.coin} />
      <${Select} label="Network" options=${coin.networkList.map((each) => each.network)} ...${bind("network")} value=${network.network} />
    </div>`;
    return children({ coin, network, choice, reload: coins.reload });
  }
  return html`<${Loaded} state=${coins}>${show}<//>`;
}

function NoChain() {
  return html`<${Panel}>
    <${Empty} title="This exchange is not connected to a chain">
      <p>Nothing can be deposited or withdrawn until its operator configures one.</p>
    <//>
  <//>`;
}

/** `columns` is a function of what reads the rows again. */
export function Movements({ title, path, columns }) {
  const [offset, setOffset] = useState(0);
  const rows = useLoad(() => signed("GET", path, { offset, limit: PAGE_ROWS }), [offset], { everyMs: EVERY_MS });
  const isFull = rows.data?.length >= PAGE_ROWS;
  const pager = html`<${Pager} onBack=${offset > 0 && (() => setOffset(offset - PAGE_ROWS))} onForward=${isFull && (() => setOffset(offset + PAGE_ROWS))} />`;
  return html`<${TablePanel} title=${title} actions=${(isFull || offset > 0) && pager} cards columns=${columns(rows.reload)}
    state=${rows} rowKey=${(row) => row.id} />`;
}
