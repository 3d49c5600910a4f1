// Every page, in the order of the navigation. A page is the default export of its `file`, and gets
// the `:parts` of its path as properties. `who` lists those who may open it: "guest", "trader",
// "operator" (any role) or a role. The server decides what they may call.

const EVERYONE = ["guest", "trader", "operator"];
const ACCOUNT_VIEWERS = ["viewer", "auditor", "accounts"];

export const PAGES = [
  // The markets
  { path: "/trade", title: "Trade", who: ["guest", "trader"], file: "./trade/page.js" },
  { path: "/trade/:name", title: "Trade", who: EVERYONE, file: "./trade/page.js", unlisted: true },
  { path: "/markets", title: "Markets", who: EVERYONE, file: "./trade/markets-page.js" },

  // A trader's account
  { path: "/balances", title: "Balances", who: ["trader"], file: "./portfolio/balances-page.js" },
  { path: "/positions", title: "Positions", who: ["trader"], file: "./portfolio/positions-page.js" },
  { path: "/orders", title: "Orders", who: ["trader"], file: "./portfolio/orders-page.js" },
  { path: "/history", title: "History", who: ["trader"], file: "./portfolio/history-page.js" },
  { path: "/deposit", title: "Deposit", who: ["trader"], file: "./portfolio/deposit-page.js" },
  { path: "/withdraw", title: "Withdraw", who: ["trader"], file: "./portfolio/withdraw-page.js" },
  { path: "/proof", title: "Proof", who: ["trader"], file: "./portfolio/proof-page.js" },

  // Operators
  { path: "/operate/pipeline", title: "Pipeline", who: ["operator"], file: "./operate/pipeline-page.js" },
  { path: "/operate/listings", title: "Listings", who: ["operator"], file: "./operate/listings-page.js" },
  { path: "/operate/listings/:symbol", title: "Listing", who: ["operator"], file: "./operate/listing-page.js", unlisted: true },
  { path: "/operate/accounts", title: "Accounts", who: ACCOUNT_VIEWERS, file: "./operate/accounts-page.js" },
  { path: "/operate/accounts/:account", title: "Account", who: ACCOUNT_VIEWERS, file: "./operate/account-page.js", unlisted: true },
  { path: "/operate/withdrawals", title: "Withdrawals", who: ACCOUNT_VIEWERS, file: "./operate/withdrawals-page.js" },
  { path: "/operate/wallets", title: "Wallets", who: ACCOUNT_VIEWERS, file: "./operate/wallets-page.js" },
  { path: "/operate/insurance", title: "Insurance", who: ["operator"], file: "./operate/insurance-page.js" },
  { path: "/operate/desk", title: "Desk", who: ["operator"], file: "./operate/desk-page.js" },
  { path: "/operate/alerts", title: "Alerts", who: ACCOUNT_VIEWERS, file: "./operate/alerts-page.js" },
  { path: "/operate/log", title: "Log", who: ["operator"], file: "./operate/log-page.js" },

  // Auditors
  { path: "/reconciliation", title: "Reconciliation", who: ["auditor"], file: "./audit/reconciliation-page.js" },
  { path: "/sql", title: "SQL", who: ["auditor"], file: "./audit/sql-page.js" },
  { path: "/trace", title: "Trace", who: ["auditor"], file: "./audit/order-page.js" },
  { path: "/trace/:id", title: "Trace", who: ["auditor"], file: "./audit/order-page.js", unlisted: true },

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
