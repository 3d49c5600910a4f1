// An account's past, read backwards as far as it is wanted.

import { signed } from "../lib/api.js";

const CALL_ROWS = 1000;

export class History {
  #rows = new Map();
  #endTime;
  #isWhole = false;
  /** Whether one millisecond had more rows than a call gives, so that some were passed over. */
  hasGap = false;

  constructor({ path, params, idOf, read = (row) => row }) {
    Object.assign(this, { path, params, idOf, read });
  }

  /** The newest `count` rows, or all if there are fewer. */
  async newest(count) {
    while (this.#rows.size < count && !this.#isWhole) await this.#readOlder();
    return [...this.#rows.values()].slice(0, count);
  }

  /** Binance's calls go back only by time, which rows share, so each call overlaps the last. */
  async #readOlder() {
    const endTime = this.#endTime;
    const rows = (await signed("GET", this.path, { ...this.params, endTime, limit: CALL_ROWS })).map(this.read);
    if (endTime !== this.#endTime) return; // Another reader has been here meanwhile.
    for (const row of rows.toReversed()) this.#rows.set(this.idOf(row), row);
    this.#isWhole = rows.length < CALL_ROWS;
    if (this.#isWhole) return;
    const isStuck = rows[0].time === endTime;
    this.hasGap ||= isStuck;
    this.#endTime = rows[0].time - (isStuck ? 1 : 0);
  }
}
