// Controls. Each takes a `label`, a `value`, and an `onChange` that gets the new value.

import { useAction } from "../lib/loading.js";
import { html, useId, useState } from "../lib/preact.js";
import { Failure } from "./states.js";
import { toast } from "./toast.js";

/** Gives `[values, bind, change]`, for `<${Field} label="Price" ...${bind("price")} />`. */
export function useFields(initial) {
  const [values, setValues] = useState(initial);
  const change = (changes) => setValues((last) => ({ ...last, ...changes }));
  const bind = (name) => ({ value: values[name], onChange: (value) => change({ [name]: value }) });
  return [values, bind, change];
}

/** The exchange answers within a double click, whose second half would act again, or on the next row. */
export const onFirstClick = (act) => (event) => (event.detail > 1 ? event.preventDefault() : act?.());

const ignoreHeldEnter = (event) => void (event.repeat && event.key === "Enter" && event.preventDefault());

/** Runs the async `onSubmit` one at a time, and shows what it throws. `submit` names the button. */
export function Form({ label, onSubmit, submit, tone = "primary", onCancel, children }) {
  const { run, busy, error } = useAction(onSubmit);
  function start(event) {
    event.preventDefault();
    if (!busy) run();
  }
  return html`<form class="stack" aria-label=${label} onSubmit=${start} onKeyDown=${ignoreHeldEnter}>
    ${children}
    <${Failure} error=${error} />
    <div class="row end">
      ${onCancel && html`<button type="button" class="button" onClick=${onCancel}>Go back</button>`}
      ${submit && html`<button class="button ${tone}" disabled=${busy} onClick=${onFirstClick()}>${submit}</button>`}
    </div>
  </form>`;
}

/** Fields in a row, for a page's header. It shows what the async `onSubmit` throws. */
export function Search({ submit, onSubmit, children }) {
  function start(event) {
    event.preventDefault();
    Promise.resolve().then(onSubmit).catch((error) => toast(error.message, "down"));
  }
  return html`<form class="row" role="search" onSubmit=${start}>${children}<button class="button">${submit}</button></form>`;
}

/** Waits for an async `onClick`, and shows what it throws. `look` is such as "danger small". */
export function Button({ onClick, look = "", disabled, children, ...rest }) {
  const { run, busy } = useAction(async () => {
    try {
      await onClick();
    } catch (error) {
      toast(error.message, "down");
    }
  });
  return html`<button type="button" class="button ${look}" disabled=${busy || disabled} onClick=${onFirstClick(run)} ...${rest}>
    ${children}
  </button>`;
}

/** Other properties go to the input. A `decimal` stays text, since a number input would round it. */
export function Field({ label, value, onChange, unit, hint, decimal, ...rest }) {
  const id = useId();
  const digits = decimal && { inputmode: "decimal", pattern: "-?([0-9]+[.]?[0-9]*|[.][0-9]+)", title: "A number, such as 0.25" };
  return html`<div class="field">
    <label for=${id}>${label}</label>
    <div class="control">
      <input id=${id} value=${value ?? ""} autocomplete="off" aria-describedby=${hint && `${id}-hint`}
        onInput=${(event) => onChange(event.target.value)} ...${digits} ...${rest} />
      ${unit && html`<span class="muted">${unit}</span>`}
    </div>
    ${hint && html`<small id="${id}-hint" class="muted">${hint}</small>`}
  </div>`;
}

/** `options` is a list of values, or maps each value to its title. */
export function Select({ label, value, onChange, options, ...rest }) {
  const id = useId();
  const entries = Array.isArray(options) ? options.map((each) => [each, each]) : Object.entries(options);
  return html`<div class="field">
    <label for=${id}>${label}</label>
    <div class="control">
      <select id=${id} value=${value} onChange=${(event) => onChange(event.target.value)} ...${rest}>
        ${entries.map(([each, title]) => html`<option value=${each}>${title}</option>`)}
      </select>
    </div>
  </div>`;
}

export function Checkbox({ label, value, onChange, ...rest }) {
  return html`<label class="checkbox">
    <input type="checkbox" checked=${Boolean(value)} onChange=${(event) => onChange(event.target.checked)} ...${rest} />
    ${label}
  </label>`;
}
