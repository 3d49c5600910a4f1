// WebSockets that come back by themselves.

import { Store } from "./store.js";

const FIRST_RETRY_MS = 250;
const LAST_RETRY_MS = 3000;
const PROBE_MS = 10_000;
const WORST_FIRST = ["disconnected", "connecting", "resyncing", "live"];
const sockets = new Set();

/** The worst state of any socket, or undefined if there is none. */
export const connection = new Store();

function showWorst() {
  connection.set(WORST_FIRST.find((state) => [...sockets].some((each) => each.state === state)));
}

/**
 * Nothing is sent again on a new socket, so `sync` runs on each to fetch what was missed. It is
 * live once that has returned. `path` may be async. `probe` is a message that gets an answer.
 */
export class Socket {
  #terms;
  #wire = null;
  #timer = 0;
  #retryMs = FIRST_RETRY_MS;

  constructor(terms) {
    this.#terms = terms;
    sockets.add(this);
    this.#enter("connecting");
    this.#connect();
  }

  send(message) {
    this.#wire.send(JSON.stringify(message));
  }

  /** Starts over on a new socket, as after a gap in a stream. */
  restart(state = "resyncing") {
    if (!sockets.has(this)) return;
    this.#hangUp();
    this.#enter(state);
    this.#timer = setTimeout(() => this.#connect(), this.#retryMs * (0.5 + Math.random()));
    this.#retryMs = Math.min(2 * this.#retryMs, LAST_RETRY_MS);
  }

  close() {
    this.#hangUp();
    sockets.delete(this);
    showWorst();
  }

  async #connect() {
    let path;
    try {
      path = await this.#terms.path();
    } catch {
      return this.restart("disconnected");
    }
    if (!sockets.has(this)) return;
    const wire = (this.#wire = new WebSocket(location.origin.replace("http", "ws") + path));
    let isHeard = true;
    wire.onopen = () => this.#sync(wire);
    wire.onclose = () => this.restart("disconnected");
    wire.onmessage = ({ data }) => {
      isHeard = true;
      this.#terms.onMessage(JSON.parse(data));
    };
    // A network that drops silently closes nothing.
    this.#timer = setInterval(() => {
      if (!isHeard || wire.readyState !== WebSocket.OPEN) return this.restart("disconnected");
      isHeard = false;
      this.send(this.#terms.probe);
    }, PROBE_MS);
  }

  async #sync(wire) {
    const isCurrent = () => this.#wire === wire;
    this.#enter("resyncing");
    try {
      await this.#terms.sync(isCurrent);
    } catch {
      if (isCurrent()) this.restart();
    }
    if (!isCurrent()) return;
    this.#retryMs = FIRST_RETRY_MS;
    this.#enter("live");
  }

  #hangUp() {
    clearTimeout(this.#timer);
    if (this.#wire) Object.assign(this.#wire, { onopen: null, onclose: null, onmessage: null }).close();
    this.#wire = null;
  }

  #enter(state) {
    this.state = state;
    showWorst();
  }
}
