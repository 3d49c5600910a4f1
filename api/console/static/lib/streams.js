// Binance's streams. Each function gives a `Socket`, which its caller must close.

import { ApiError, queryOf, serverTimeMs, sign, signed, withCredentials } from "./api.js";
import { Socket } from "./socket.js";

const STREAM_PROBE = { id: 1, method: "LIST_SUBSCRIPTIONS" };

export function followStreams({ isPerpetual, names, sync, onEvent }) {
  return new Socket({
    path: () => `${isPerpetual ? "/market" : ""}/stream?streams=${names.join("/")}`,
    probe: STREAM_PROBE,
    sync,
    onMessage: ({ data }) => data && onEvent(data),
  });
}

export function followSpotAccount({ sync, onEvent }) {
  let onAnswer;
  async function subscribe({ api_key, secret }) {
    const params = { apiKey: api_key, timestamp: serverTimeMs() };
    params.signature = await sign(secret, queryOf(params));
    socket.send({ id: "subscribe", method: "userDataStream.subscribe.signature", params });
    const { status, error } = await new Promise((resolve) => (onAnswer = resolve));
    if (error) throw new ApiError(error.msg, status, error.code);
  }
  const socket = new Socket({
    path: () => "/ws-api/v3",
    probe: { id: "probe", method: "ping" },
    sync: (isCurrent) => withCredentials(subscribe).then(() => sync(isCurrent)),
    onMessage(message) {
      if (message.id === "subscribe") onAnswer(message);
      else if (message.event?.e === "eventStreamTerminated") socket.restart();
      else if (message.event) onEvent(message.event);
    },
  });
  return socket;
}

export function followFuturesAccount({ sync, onEvent }) {
  const socket = new Socket({
    path: async () => `/private/ws/${(await signed("POST", "/fapi/v1/listenKey")).listenKey}`,
    probe: STREAM_PROBE,
    sync,
    onMessage(event) {
      if (event.e === "listenKeyExpired") socket.restart();
      else if (event.e) onEvent(event);
    },
  });
  return socket;
}
