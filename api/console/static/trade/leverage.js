import { signed } from "../lib/api.js";
import { useLoad } from "../lib/loading.js";
import { html, useState } from "../lib/preact.js";
import { Dialog, Field, Form, Select, useFields } from "../ui/index.js";

const MODES = { CROSSED: "Cross", ISOLATED: "Isolated" };
const modeOf = (position) => (position.isolated ? "ISOLATED" : "CROSSED");

export function Leverage({ market, position }) {
  const [isOpen, setOpen] = useState(false);
  return html`
    <button class="button small" aria-haspopup="dialog" title="Leverage and margin mode" onClick=${() => setOpen(true)}>
      ${MODES[modeOf(position)]} · ${position.leverage}×
    </button>
    ${isOpen && html`<${Settings} symbol=${market.symbol} position=${position} onClose=${() => setOpen(false)} />`}
  `;
}

function Settings({ symbol, position, onClose }) {
  const [{ marginType, leverage }, bind] = useFields({ marginType: modeOf(position), leverage: position.leverage });
  const most = useLoad(() => signed("GET", "/fapi/v1/leverageBracket", { symbol })).data?.[0].brackets[0].initialLeverage;
  async function save() {
    if (marginType !== modeOf(position)) await signed("POST", "/fapi/v1/marginType", { symbol, marginType });
    if (leverage !== position.leverage) await signed("POST", "/fapi/v1/leverage", { symbol, leverage });
    onClose();
  }
  return html`<${Dialog} title="Leverage and margin mode" onClose=${onClose}>
    <${Form} onSubmit=${save} submit="Save" onCancel=${onClose}>
      <${Select} label="Margin mode" options=${MODES} ...${bind("marginType")} />
      <p class="muted">Cross positions share the futures wallet. An isolated one risks only its own margin.</p>
      <${Field} label="Leverage" type="number" min="1" max=${most} required unit="×" hint=${most && `At most ${most}.`} ...${bind("leverage")} />
    <//>
  <//>`;
}
