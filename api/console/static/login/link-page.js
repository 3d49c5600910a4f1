// Where the link from `tapeline console` leads.

import { useLoad } from "../lib/loading.js";
import { html } from "../lib/preact.js";
import { Loaded, Loading } from "../ui/index.js";
import { post } from "./calls.js";

export default function LinkPage({ ticket }) {
  const entering = useLoad(async () => {
    history.replaceState(null, "", "./"); // Takes the ticket out of the address bar.
    await post("sign-in/link", { ticket });
    location.reload();
  }, [ticket]);
  return html`<div class="entrance stack"><h1>Sign in</h1><${Loaded} state=${entering}>${Loading}<//></div>`;
}
