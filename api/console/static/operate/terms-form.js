import { html, useState } from "../lib/preact.js";
import { Field, Form, Select } from "../ui/index.js";
import { askFirst } from "./common.js";

/**
 * Settings in titled `groups`. Each is `{name, label, value, unit, hint, options}`, with its value as text.
 * Only those that were edited go to `call`, so another operator's change to the rest stands.
 */
export function TermsForm({ subject, groups, mayChange, warning, call, then }) {
  const [edits, setEdits] = useState({});
  const changed = Object.values(groups).flat().filter(({ name, value }) => (edits[name] ?? value) !== value);
  async function save() {
    if (!changed.length) throw new Error("Nothing has been changed.");
    const isSaved = await askFirst({
      title: `Change ${subject}?`,
      text: html`<ul>
          ${changed.map((term) => html`<li>${term.label}: ${term.value || "none"} → <strong>${edits[term.name] || "none"}</strong></li>`)}
        </ul>
        ${warning}`,
      action: "Change",
      call: call(Object.fromEntries(changed.map(({ name }) => [name, edits[name].trim()]))),
      done: `Changed ${subject}.`,
    });
    if (!isSaved) return;
    setEdits({});
    then();
  }
  function control({ name, value, ...term }) {
    const onChange = (text) => setEdits((last) => ({ ...last, [name]: text === value ? undefined : text }));
    return html`<${term.options ? Select : Field} key=${name} ...${term} value=${edits[name] ?? value} onChange=${onChange} />`;
  }
  const sections = Object.entries(groups).map(
    ([title, terms]) => html`<div class="terms">${title && html`<h3>${title}</h3>`}${terms.map(mayChange ? control : fact)}</div>`,
  );
  return mayChange ? html`<${Form} label="Change ${subject}" submit="Review changes" onSubmit=${save}>${sections}<//>` : sections;
}

function fact({ label, value, unit, hint }) {
  return html`<dl class="stat">
    <dt>${label}</dt>
    <dd>${value || "none"} <small class="muted">${unit}</small></dd>
    ${hint && html`<dd class="muted hint">${hint}</dd>`}
  </dl>`;
}
