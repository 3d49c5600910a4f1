// What the pages for signing in and up share.

import { useLoad } from "../lib/loading.js";
import { html, useEffect } from "../lib/preact.js";
import { navigate } from "../lib/router.js";
import { useUser } from "../session.js";
import { Loaded } from "../ui/index.js";
import { read } from "./calls.js";

/** The child is a function of `{sandbox, sign_up}`. Whoever is signed in is led to their start. */
export function Entrance({ title, children }) {
  const [user, ways] = [useUser(), useLoad(() => read("ways-in"))];
  useEffect(() => {
    if (user) navigate("/", { replace: true });
  }, [user]);
  return html`<div class="entrance stack">
    <h1>${title}</h1>
    ${!user && html`<${Loaded} state=${ways}>${children}<//>`}
  </div>`;
}
