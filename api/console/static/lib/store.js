// State that lives outside components.

import { useLayoutEffect, useReducer } from "./preact.js";

export class Store {
  #listeners = new Set();
  #frame = 0;

  constructor(value) {
    this.value = value;
  }

  set(value) {
    this.value = value;
    this.#notify();
  }

  /** For streams: however often this is called, listeners hear once in the next frame. */
  changed() {
    this.#frame ||= requestAnimationFrame(() => {
      this.#frame = 0;
      this.#notify();
    });
  }

  /** Gives the function that stops listening. */
  listen(listener) {
    this.#listeners.add(listener);
    return () => void this.#listeners.delete(listener);
  }

  #notify() {
    for (const listener of this.#listeners) listener(this.value);
  }
}

export function useStore(store) {
  const [, redraw] = useReducer((count) => count + 1, 0);
  useLayoutEffect(() => {
    redraw(); // It may have changed since the render.
    return store.listen(redraw);
  }, [store]);
  return store.value;
}
