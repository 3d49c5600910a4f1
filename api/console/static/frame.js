// What surrounds every page: the navigation, the state of the connection, and who is signed in.

import { html, useEffect } from "./lib/preact.js";
import { matchPath, navigate, usePath } from "./lib/router.js";
import { connection } from "./lib/socket.js";
import { useStore } from "./lib/store.js";
import { useLoad } from "./lib/loading.js";
import { changeLogin } from "./login/calls.js";
import { mayOpen, PAGES } from "./pages.js";
import { useUser } from "./session.js";
import { Dialogs } from "./ui/dialog.js";
import { Button } from "./ui/form.js";
import { Empty, Loaded } from "./ui/states.js";
import { Toasts } from "./ui/toast.js";

const CONNECTION_LABELS = {
  connecting: "Connecting",
  resyncing: "Resyncing",
  live: "Live",
  disconnected: "Disconnected",
};

export function Frame() {
  const [path, user] = [usePath(), useUser()];
  const listed = PAGES.filter((page) => !page.unlisted && mayOpen(page, user));
  const page = PAGES.find((each) => matchPath(each.path, path));
  const current = listed.findLast((each) => `${path}/`.startsWith(`${each.path}/`));
  useEffect(() => {
    const home = listed.find((each) => user?.kind !== "operator" || !each.who.includes("guest"));
    if (path === "/") navigate((home ?? listed[0]).path, { replace: true });
    document.title = page ? `${page.title} · Tapeline` : "Tapeline";
    scrollTo(0, 0);
    return keepCentred(document.querySelector("nav [aria-current]"));
  }, [path, user]);
  return html`
    <header class="top">
      <a class="brand" href="#/"><img src="logo.svg" alt="" width="22" height="22" />Tapeline</a>
      <nav aria-label="Pages">
        ${listed.map(
          (each) =>
            html`<a href="#${each.path}" aria-current=${each === current ? "page" : null}>${each.title}</a>`,
        )}
      </nav>
      <${Connection} />
      <${Account} user=${user} />
    </header>
    <main>${path !== "/" && html`<${Guarded} page=${page} path=${path} user=${user} />`}</main>
    <${Dialogs} />
    <${Toasts} />
  `;
}

/** A tab moves when the font arrives or a phone is turned. Gives the function that stops this. */
function keepCentred(tab) {
  if (!tab) return;
  const nav = tab.parentElement;
  const watch = new ResizeObserver(() => (nav.scrollLeft = tab.offsetLeft - (nav.clientWidth - tab.clientWidth) / 2));
  for (const each of [nav, tab]) watch.observe(each);
  return () => watch.disconnect();
}

function Guarded({ page, path, user }) {
  if (!page) return html`<${Empty} title="There is no such page"><a href="#/">Go to the start</a><//>`;
  if (mayOpen(page, user)) {
    const key = `${page.path} ${user?.kind} ${user?.name}`; // Nothing of one user's outlives them.
    return html`<${Lazy} key=${key} file=${page.file} parts=${matchPath(page.path, path)} />`;
  }
  if (user) return html`<${Empty} title="This page is not for your role" />`;
  return html`<${Empty} title="Sign in to see this page"><a class="button primary" href="#/sign-in">Sign in</a><//>`;
}

function Lazy({ file, parts }) {
  // A browser remembers an import that failed, so only a new document can try again.
  const module = { ...useLoad(() => import(file), [file]), reload: () => location.reload() };
  return html`<${Loaded} state=${module}>${({ default: Page }) => html`<${Page} ...${parts} />`}<//>`;
}

function Connection() {
  const state = useStore(connection);
  return html`<span class="connection ${state}" role="status" aria-label="Connection">${CONNECTION_LABELS[state]}</span>`;
}

function Account({ user }) {
  if (!user) return html`<a class="button primary small" href="#/sign-in">Sign in</a>`;
  return html`
    <a class="account" href="#/security">${user.name}</a>
    <${Button} look="small" onClick=${() => changeLogin("sign-out")}>Sign out<//>
  `;
}
