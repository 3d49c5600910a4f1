import { html } from "../lib/preact.js";
import { Panel } from "./layout.js";
import { Empty, Loaded } from "./states.js";

/**
 * A column is `{title, cell: (row) => content, numeric}`. Rows with controls need a `rowKey`.
 * With `cards`, a phone shows each row as a card, so that none of it is off the screen.
 */
export function Table({ label, columns, rows, cards, rowKey = (_, place) => place, empty = "Nothing yet" }) {
  if (!rows.length) return html`<${Empty} title=${empty} />`;
  const classOf = (column) => (column.numeric ? "numeric" : null);
  return html`<div class="table ${cards ? "cards" : ""}" tabindex="0">
    <table aria-label=${label}>
      <thead>
        <tr>${columns.map((column) => html`<th scope="col" class=${classOf(column)}>${column.title}</th>`)}</tr>
      </thead>
      <tbody>
        ${rows.map(
          (row, place) =>
            html`<tr key=${rowKey(row, place)}>
              ${columns.map((column) => html`<td class=${classOf(column)} data-title=${column.title}>${column.cell(row)}</td>`)}
            </tr>`,
        )}
      </tbody>
    </table>
  </div>`;
}

/** A panel that is only a table, of its `rows` or of the `state` of a `useLoad`. */
export function TablePanel({ title, actions, rows, state = { data: rows }, ...table }) {
  return html`<${Panel} title=${title} actions=${actions} flush>
    <${Loaded} state=${state}>${(found) => html`<${Table} label=${title} ...${table} rows=${found} />`}<//>
  <//>`;
}
