// Checks a proof of liabilities in the browser. docs/proof-of-liabilities.md has the format.

const FORMAT = "tapeline-liabilities-1";
const PARTS = 2;
const MAX_DEPTH = 40;
const HASH = /^[0-9a-f]{64}$/;
const ASSET = /^[A-Z0-9]{1,10}$/;
const AMOUNT = /^(0|[1-9][0-9]{0,39})(\.[0-9]{1,18})?$/; // No sign, so no sibling can lower a sum.

/**
 * Throws, naming the place, unless the proof's balances are the `account`'s and are counted in the
 * `published` totals under the `published` root.
 */
export async function verifyProof(proof, published, account) {
  need(proof.format === FORMAT, "format", `is not ${FORMAT}`);
  need(proof.root === published.root, "root", "is not the published one");
  need(proof.account === account, "account", "is not yours");
  need(proof.parts?.length === PARTS, "parts", `is not a list of ${PARTS}`);
  const { sequence, time_ms, totals, debts } = published;
  const unitsOf = (amounts, place) => units(amounts, place, totals);
  let included = {};
  for (const [number, part] of proof.parts.entries()) {
    const place = `parts[${number}]`;
    const own = unitsOf(part.sums, `${place}.sums`);
    const leaf = await hashOf("leaf", account, number, checkedHash(part.salt, `${place}.salt`), listed(own));
    need(leaf === part.hash, place, "has a hash that is not of its account, salt and sums");
    const top = await climb({ hash: leaf, sums: own }, part.path, `${place}.path`, unitsOf);
    need(listed(top.sums) === listed(unitsOf(totals, "totals")), "totals", `are not what ${place} adds up to`);
    const root = await hashOf("root", sequence, time_ms, top.hash, listed(totals), listed(debts));
    need(root === published.root, "root", `is not the hash of ${place} and the published fields`);
    included = added(included, own);
  }
  need(listed(unitsOf(proof.balances, "balances")) === listed(included), "balances", "are not the sum of the parts");
}

async function climb(node, path, place, unitsOf) {
  need(Array.isArray(path) && path.length <= MAX_DEPTH, place, "is not a short list");
  for (const [level, step] of path.entries()) {
    const at = `${place}[${level}]`;
    const sibling = { hash: checkedHash(step.hash, `${at}.hash`), sums: unitsOf(step.sums, `${at}.sums`) };
    const [left, right] = step.side === "left" ? [sibling, node] : [node, sibling];
    const hash = await hashOf("node", left.hash, listed(left.sums), right.hash, listed(right.sums));
    need(hash === step.parent, at, "does not hash to its parent");
    node = { hash, sums: added(left.sums, right.sums) };
  }
  return node;
}

/** Whole units by asset, with no zeros. */
function units(amounts, place, totals) {
  const places = (text) => text.split(".")[1]?.length ?? 0;
  const sums = {};
  for (const [asset, text] of Object.entries(amounts)) {
    need(ASSET.test(asset) && typeof text === "string" && AMOUNT.test(text), `${place}.${asset}`, "is not an amount");
    need(asset in totals && places(text) === places(totals[asset]), `${place}.${asset}`, "has no total with as many decimal places");
    const count = BigInt(text.replace(".", ""));
    if (count) sums[asset] = count;
  }
  return sums;
}

function added(left, right) {
  const sums = { ...left };
  for (const [asset, count] of Object.entries(right)) sums[asset] = (sums[asset] ?? 0n) + count;
  return sums;
}

const listed = (amounts) => Object.keys(amounts).sort().map((asset) => `${asset}=${amounts[asset]}`).join(",");

async function hashOf(...fields) {
  const digest = await crypto.subtle.digest("SHA-256", new TextEncoder().encode([FORMAT, ...fields].join("|")));
  return Array.from(new Uint8Array(digest), (byte) => byte.toString(16).padStart(2, "0")).join("");
}

function checkedHash(text, place) {
  need(typeof text === "string" && HASH.test(text), place, "is not a hash");
  return text;
}

function need(isMet, place, complaint) {
  if (!isMet) throw new Error(`${place} ${complaint}`);
}
