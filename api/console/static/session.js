// Who is signed in, and their credentials. These stay in this module's memory and are never stored.

import { Store, useStore } from "./lib/store.js";

/** null, `{kind: "trader", name, account}` or `{kind: "operator", name, roles}`. */
const user = new Store(null);
export const useUser = () => useStore(user);

let held = {};
let renewal = null;

/** `{api_key, secret}` for a trader, `{token}` for an operator. */
export const credentials = () => held;

/** Trades the sign-in cookie for fresh credentials. Calls that overlap share one request. */
export function renew() {
  renewal ??= trade().finally(() => (renewal = null));
  return renewal;
}

/** For when the cookie has changed, since a request that is on its way has the old one. */
export const renewAfresh = () => Promise.allSettled([renewal]).then(renew);

async function trade() {
  const response = await fetch("/console/session", { method: "POST" });
  if (response.status >= 500 || response.status === 429) throw new Error("The exchange is not ready.");
  const { api_key, secret, token, ...who } = response.ok ? await response.json() : {};
  held = { api_key, secret, token };
  const next = who.kind ? who : null;
  if (JSON.stringify(next) !== JSON.stringify(user.value)) user.set(next);
}
