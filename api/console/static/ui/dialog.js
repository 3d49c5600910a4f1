import { html, useLayoutEffect, useRef } from "../lib/preact.js";
import { Store, useStore } from "../lib/store.js";
import { onFirstClick } from "./form.js";

const question = new Store(null);
addEventListener("hashchange", () => question.value?.answer(false));

/** Modal for as long as it is rendered. Escape calls `onClose`. */
export function Dialog({ title, onClose, children }) {
  const element = useRef();
  useLayoutEffect(() => {
    const dialog = element.current;
    dialog.showModal();
    return () => dialog.close(); // Gives the focus back.
  }, []);
  return html`<dialog ref=${element} aria-label=${title} onCancel=${onClose}>
    <div class="stack"><h2>${title}</h2>${children}</div>
  </dialog>`;
}

/** `if (await confirm({title, text, action: "Halt", danger: true})) ...` */
export function confirm(terms) {
  return new Promise((resolve) => {
    function answer(isConfirmed) {
      question.set(null);
      resolve(isConfirmed);
    }
    question.set({ ...terms, answer });
  });
}

export function Dialogs() {
  const asked = useStore(question);
  if (!asked) return null;
  const { title, text, action = "Confirm", danger, answer } = asked;
  return html`<${Dialog} title=${title} onClose=${() => answer(false)}>
    <div class="muted">${text}</div>
    <div class="row end">
      <button class="button" onClick=${onFirstClick(() => answer(false))}>Go back</button>
      <button class="button ${danger ? "danger" : "primary"}" onClick=${onFirstClick(() => answer(true))}>${action}</button>
    </div>
  <//>`;
}
