// A market's terms and phases, as the pages name them.

import { html } from "../lib/preact.js";
import { Badge } from "../ui/index.js";

export const PHASES = {
  trading: { title: "Trading", tone: "up", action: "Reopen", effect: "All orders are taken again. Any that cross after an auction trade at one price, whatever the band." },
  auction: { title: "Auction", tone: "warn", action: "Start auction", effect: "Limit orders and stops gather, and nothing trades until it is reopened. Traders can cancel." },
  "cancel-only": { title: "Cancel only", tone: "warn", action: "Take cancels only", effect: "New orders are refused. Open orders stay, and traders can cancel them." },
  halted: { title: "Halted", tone: "down", action: "Halt", effect: "New orders and traders' cancels are refused. Open orders stay, and only an operator can cancel them." },
};

export const PhaseBadge = ({ phase }) => html`<${Badge} tone=${PHASES[phase].tone}>${PHASES[phase].title}<//>`;
export const kindOf = (market) => (market.coin ? "Dealer" : market.perpetual ? "Perpetual" : "Spot");

// Tiers are written as at the command line: 0.0005/0.0008, 0/0.0005.
const TIERS = { fee_tiers: ["maker_fee", "taker_fee"], margin_tiers: ["max_notional", "max_leverage", "maintenance"] };

// Each term's label, hint and unit.
const GROUPS = {
  Fees: {
    maker_fee: ["Maker fee", "0.001 is 0.1%. Below 0, a rebate"],
    taker_fee: ["Taker fee", "Up to 0.1"],
    fee_tiers: ["Fee tiers", "maker/taker for tier 1, 2 and so on, with commas between"],
  },
  Orders: {
    min_notional: ["Smallest order", "", "quote"],
    max_notional: ["Largest order", "0 is no limit", "quote"],
    max_quantity: ["Largest quantity", "0 is no limit", "base"],
    max_open_orders: ["Open orders", "For each account"],
  },
  Prices: {
    band: ["Band", "How far from the last trade, or a perpetual's mark, an order may go"],
    band_doubles_s: ["Band doubles after", "With no trade", "s"],
    market_protection: ["Market protection", "How far past the best price a market order may trade"],
  },
  Margin: {
    margin_tiers: ["Margin tiers", "notional/leverage/maintenance for each, with commas between"],
    liquidation_fee: ["Liquidation fee", "A share of the notional closed"],
  },
  Funding: {
    funding_interval_s: ["Interval", "Applies after the next funding", "s"],
    interest: ["Interest", "For each interval"],
    interest_clamp: ["Interest clamp", "Its most pull on the rate"],
    max_funding: ["Largest rate", "Either way"],
  },
  Mark: {
    max_basis: ["Largest basis", "From the index to the mark"],
    basis_window_s: ["Basis window", "", "s"],
    index_lasts_s: ["Index lasts", "An older one is stale", "s"],
  },
  Desk: {
    spread: ["Spread", "Added to each side of the venue's book"],
    venue_min: ["Smallest venue order", "", "quote"],
  },
};

/** Those that this market has, for `TermsForm`. */
export function groupsOf(market) {
  const termOf = ([name, [label, hint, unit]]) => ({
    name,
    label,
    hint,
    unit: market[unit] ?? unit,
    value: TIERS[name] ? market[name].map((tier) => TIERS[name].map((part) => tier[part]).join("/")).join(", ") : String(market[name]),
    "data-wide": name in TIERS || undefined,
  });
  const applies = ([name]) => name in market && !(market.perpetual && name === "band_doubles_s");
  const groups = Object.entries(GROUPS).map(([title, terms]) => [title, Object.entries(terms).filter(applies).map(termOf)]);
  return Object.fromEntries(groups.filter(([, terms]) => terms.length));
}

export function parseTerms(texts) {
  return Object.fromEntries(Object.entries(texts).map(([name, text]) => [name, TIERS[name] ? parseTiers(name, text) : text]));
}

function parseTiers(name, text) {
  return (text ? text.split(",") : []).map((tier) => {
    const parts = tier.split("/");
    if (parts.length !== TIERS[name].length) throw new Error(`${name}: write each tier as ${TIERS[name].join("/")}`);
    return Object.fromEntries(TIERS[name].map((part, place) => [part, parts[place].trim()]));
  });
}
