// The pipeline as a picture. What moves along a wire moves faster as its stage does more.

import { compact, words } from "../lib/format.js";
import { html, useMemo } from "../lib/preact.js";
import { Store, useStore } from "../lib/store.js";
import { across, down } from "./diagram-layout.js";

const KEPT_RATES = 60;
const TRUNK_STAGES = 3;
const STATES = { ok: ["up", "OK"], behind: ["warn", "Behind"], down: ["down", "Down"], unknown: ["muted", "Unknown"] };

const phone = matchMedia("(max-width: 900px)");
const isNarrow = new Store(phone.matches);
phone.addEventListener("change", () => isNarrow.set(phone.matches));

/** With `isStale`, these figures are the last that were heard. */
export function Diagram({ stages, isStale }) {
  const rates = useRates(stages);
  const shown = isStale ? stages.map((stage) => ({ ...stage, state: "unknown" })) : stages;
  const plan = (useStore(isNarrow) ? down : across)(shown.slice(0, TRUNK_STAGES), shown.slice(TRUNK_STAGES));
  return html`<svg class="diagram" viewBox="0 0 ${plan.width} ${plan.height}" role="group" aria-label="Stages">
    ${plan.wires.map(({ path }) => html`<path class="wire" d=${path} />`)}
    ${plan.wires.map(({ path, stage }) => html`<path class="flow ${STATES[stage.state][0]} ${paceOf(stage)}" d=${path} />`)}
    ${plan.labels.map((label) => html`<${Label} ...${label} />`)}
    ${plan.boxes.map((box) => html`<${Box} key=${box.stage.name} ...${box} rates=${rates.get(box.stage.name)} />`)}
  </svg>`;
}

function useRates(stages) {
  const rates = useMemo(() => new Map(), []);
  useMemo(() => {
    for (const { name, rate_per_s } of stages) rates.set(name, [...(rates.get(name) ?? []), rate_per_s].slice(-KEPT_RATES));
  }, [stages]);
  return rates;
}

function paceOf({ state, rate_per_s }) {
  if (!rate_per_s || state === "down" || state === "unknown") return "idle";
  return rate_per_s < 10 ? "slow" : rate_per_s < 1000 ? "steady" : "fast";
}

function Label({ text, x, y }) {
  const width = 6 * text.length + 18;
  return html`<g class="label" transform="translate(${x} ${y})">
    <rect x=${-width / 2} y="-11" width=${width} height="22" rx="11" />
    <text y="4" text-anchor="middle">${text}</text>
  </g>`;
}

function Box({ stage, rates, x, y, width, height }) {
  const [tone, state] = STATES[stage.state];
  return html`<g class="box ${tone}" transform="translate(${x} ${y})" role="group" aria-label=${words(stage.name)}>
    <rect width=${width} height=${height} rx="10" />
    <text class="name" x="14" y="25">${words(stage.name)}</text>
    <text class="status" x=${width - 28} y="24" text-anchor="end">${state}</text>
    <circle cx=${width - 18} cy="20" r="4" />
    <text class="rate" x="14" y="55">${compact(stage.rate_per_s)}<tspan class="note" dx="6">${stage.unit}/s</tspan></text>
    <text class="note" x="14" y="75">${lagOf(stage)}</text>
    <${Trend} rates=${rates} width=${width - 28} />
  </g>`;
}

function lagOf({ name, lag_batches, lag_seconds }) {
  if (lag_seconds === null) return "Numbers every command";
  const seconds = lag_seconds < 1 ? `${Math.round(1000 * lag_seconds)} ms` : `${lag_seconds.toFixed(1)} s`;
  return `Lag ${seconds} · ${compact(lag_batches)} ${name === "venue" ? "open" : "behind"}`;
}

/** The rate since the page was opened, for up to a minute. */
function Trend({ rates, width }) {
  const [height, most] = [22, Math.max(...rates) || 1];
  const drawn = rates.length > 1 ? rates : [rates[0], rates[0]];
  const line = drawn.map((rate, place) => `${(width * place) / (drawn.length - 1)},${(-height * rate) / most}`).join(" ");
  return html`<g class="trend" transform="translate(14 107)">
    <polygon points="0,0 ${line} ${width},0" />
    <polyline points=${line} />
  </g>`;
}
