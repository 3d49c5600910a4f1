import { html } from "../lib/preact.js";

const STEPS = { ArrowLeft: -1, ArrowRight: 1 };

/** `tabs` maps each value to its title. The caller shows the content. `look` may be "pills". */
export function Tabs({ label, tabs, value, onChange, look = "" }) {
  const values = Object.keys(tabs);
  function step({ key, currentTarget }) {
    if (!STEPS[key]) return;
    const place = (values.indexOf(value) + STEPS[key] + values.length) % values.length;
    currentTarget.children[place].focus();
    onChange(values[place]);
  }
  return html`<div class="tabs ${look}" role="tablist" aria-label=${label} onKeyDown=${step}>
    ${values.map(
      (each) =>
        html`<button type="button" role="tab" aria-selected=${each === value} tabindex=${each === value ? 0 : -1}
          onClick=${() => onChange(each)}>${tabs[each]}</button>`,
    )}
  </div>`;
}
