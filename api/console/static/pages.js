// Every page, in the order of the navigation. A page is the default export of its `file`, and gets
// the `:parts` of its path as properties. `who` lists those who may open it: "guest", "trader",
// "operator" (any role) or a role. The server decides what they may call.

const EVERYONE = ["guest", "trader", "operator"];

export const PAGES = [
  // The markets
  { path: "/trade", title: "Trade", who: ["guest", "trader"], file: "./trade/page.js" },
  { path: "/trade/:name", title: "Trade", who: EVERYONE, file: "./trade/page.js", unlisted: true },
  { path: "/markets", title: "Markets", who: EVERYONE, file: "./trade/markets-page.js" },

  // A trader's account

  // Operators

  // Auditors

  // Signing in
  { path: "/security", title: "Security", who: ["trader", "operator"], file: "./login/security-page.js" },
  { path: "/sign-in", title: "Sign in", who: EVERYONE, file: "./login/sign-in-page.js", unlisted: true },
  { path: "/sign-up", title: "Sign up", who: EVERYONE, file: "./login/sign-up-page.js", unlisted: true },
  { path: "/enter/:ticket", title: "Sign in", who: EVERYONE, file: "./login/link-page.js", unlisted: true },
];

export function mayOpen(page, user) {
  const standing = user ? [user.kind, ...(user.roles ?? [])] : ["guest"];
  const isForOperators = page.who.some((who) => who !== "guest" && who !== "trader");
  return page.who.some((who) => standing.includes(who)) || (isForOperators && standing.includes("owner"));
}
