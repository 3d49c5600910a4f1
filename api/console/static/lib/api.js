// The exchange's HTTP APIs, called as any client would call them.

import { credentials, renew } from "../session.js";

const TIMEOUT_MS = 60_000;
const BAD_TIMESTAMP = -1021;
const encoder = new TextEncoder();
let clockOffsetMs = 0;

/** `status` is 0 if no answer came. `code` is Binance's, where there is one. */
export class ApiError extends Error {
  constructor(message, status, code) {
    super(message);
    Object.assign(this, { status, code });
  }

  get isPassing() {
    return this.status === 0 || this.status >= 502;
  }

  /** Whether the call may have been carried out. A 503 says that it was not. */
  get isInDoubt() {
    return this.isPassing && this.status !== 503;
  }
}

/** Gives the `Response` if it is a success, and else throws an `ApiError`. */
export async function request(url, options = {}) {
  const response = await fetch(url, { signal: AbortSignal.timeout(TIMEOUT_MS), ...options }).catch(() => {
    throw new ApiError("The exchange did not answer.", 0);
  });
  if (response.ok) return response;
  const isText = response.headers.get("content-type")?.startsWith("text/plain"); // As SQL's refusals are.
  const { msg, error, code } = isText ? { error: await response.text() } : await response.json().catch(() => ({}));
  throw new ApiError(msg ?? error ?? `The exchange answered ${response.status}.`, response.status, code);
}

/** A Binance call that needs no key: `get("/api/v3/depth", {symbol})`. */
export async function get(path, params) {
  return (await request(`${path}?${queryOf(params)}`)).json();
}

/** A Binance call as the trader: `signed("POST", "/api/v3/order", {...})`. */
export function signed(method, path, params) {
  return withCredentials(async ({ api_key, secret }) => {
    const query = queryOf({ ...params, timestamp: serverTimeMs() });
    const url = `${path}?${query}&signature=${await sign(secret, query)}`;
    return (await request(url, { method, headers: { "X-MBX-APIKEY": api_key } })).json();
  }).catch(warnOfDoubt(method));
}

/** An admin call as the operator: `admin("PATCH", "/markets/BTCUSDT", {phase: "halted"})`. */
export async function admin(method, path, body, idempotencyKey) {
  const headers = idempotencyKey && { "Idempotency-Key": idempotencyKey };
  const advice = idempotencyKey && "Sending it again, unchanged, cannot do it twice.";
  const response = await asOperator(method, `/admin/v1${path}`, body && JSON.stringify(body), headers).catch(warnOfDoubt(method, advice));
  const text = await response.text();
  return text ? JSON.parse(text) : null;
}

/** A change that looked as if it had failed would be sent again, and money would move twice. */
const warnOfDoubt = (method, advice = "Check before you send it again.") => (error) => {
  if (method !== "GET" && error.isInDoubt) error.message = `No answer came, so it may have been done. ${advice}`;
  throw error;
};

/** The same for any URL and body. Gives the `Response`. */
export function asOperator(method, url, body, headers) {
  return withCredentials(({ token }) => request(url, { method, body, headers: { ...headers, Authorization: `Bearer ${token}` } }));
}

/** Parameters that are absent or empty are left out. */
export function queryOf(params = {}) {
  return String(new URLSearchParams(Object.entries(params).filter(([, value]) => (value ?? "") !== "")));
}

export const serverTimeMs = () => Date.now() + clockOffsetMs;

export async function sign(secret, text) {
  if (!secret) throw new ApiError("Sign in as a trader first.", 401);
  if (!crypto.subtle) throw new Error("A browser signs calls only over HTTPS or on localhost.");
  const hmac = { name: "HMAC", hash: "SHA-256" };
  const key = await crypto.subtle.importKey("raw", encoder.encode(secret), hmac, false, ["sign"]);
  const digest = new Uint8Array(await crypto.subtle.sign("HMAC", key, encoder.encode(text)));
  return Array.from(digest, (byte) => byte.toString(16).padStart(2, "0")).join("");
}

/** An expired key or a wrong clock is put right, and the call is made once more: it changed nothing. */
export async function withCredentials(call) {
  const used = credentials();
  try {
    return await call(used);
  } catch (error) {
    if (error.code === BAD_TIMESTAMP) clockOffsetMs = (await get("/api/v3/time")).serverTime - Date.now();
    else if (error.status !== 401) throw error;
    else if (credentials() === used) await renew();
    return call(credentials());
  }
}
