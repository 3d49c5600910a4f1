// The console's own calls, which go by the sign-in cookie.

import { request } from "../lib/api.js";
import { renew, renewAfresh } from "../session.js";

export const read = (path) => call(path);

export const post = (path, body = {}) =>
  call(path, { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) });

/** For a call that starts or ends this browser's login. */
export async function changeLogin(path, body) {
  await post(path, body);
  await renewAfresh();
}

async function call(path, options) {
  try {
    return await (await request(path, options)).json();
  } catch (error) {
    if (error.status === 401) await renew();
    error.message = error.message.charAt(0).toUpperCase() + error.message.slice(1);
    throw error;
  }
}
