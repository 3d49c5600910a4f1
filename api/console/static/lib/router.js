// The page's address is what follows the `#`, so the server has one document to serve.

import { Store, useStore } from "./store.js";

const read = () => location.hash.slice(1) || "/";
const path = new Store(read());
addEventListener("hashchange", () => path.set(read()));

export const usePath = () => useStore(path);

export function navigate(to, { replace = false } = {}) {
  if (replace) location.replace(`#${to}`);
  else location.hash = to;
}

/** The `:parts` of the pattern, or null if the path is another. They go into calls' URLs, so they have no punctuation. */
export function matchPath(pattern, path) {
  const match = new RegExp(`^${pattern.replace(/:(\w+)/g, "(?<$1>[\\w-]+)")}$`).exec(path);
  return match && { ...match.groups };
}
