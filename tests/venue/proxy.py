"""Stands between the desk and its venue on loopback, and does to their calls what a test says."""

import asyncio
import json
import threading
from collections import defaultdict, deque
from contextlib import suppress

from aiohttp import ClientError, ClientSession, web


class Call:
    def __init__(self, session, url, body):
        self.body = body
        self._session, self._url = session, url

    async def forward(self):
        """History lags on a busy machine. That is waited out, so the only faults are a test's."""
        headers = {"Content-Type": "application/json"}
        while True:
            async with self._session.post(self._url, data=self.body, headers=headers) as answer:
                if not (body := await answer.read()).startswith(b"History is not available"):
                    return web.Response(status=answer.status, body=body)
            await asyncio.sleep(0.1)


async def hang(call):
    await asyncio.Event().wait()


async def take_and_hang(call):
    await call.forward()
    await hang(call)


def answer_with(status, body=None):
    async def fault(call):
        return web.json_response(body, status=status)

    return fault


def after(step, fault=Call.forward):
    async def both(call):
        await asyncio.to_thread(step)
        return await fault(call)

    return both


def altered(change):
    async def fault(call):
        answer = await call.forward()
        return (
            web.json_response(change(json.loads(answer.body))) if answer.status == 200 else answer
        )

    return fault


class Proxy:
    """A call is named by its type, or its action's. `once` has queues of faults, `always` one."""

    def __init__(self, venue_url):
        self.once = defaultdict(deque)
        self.always = {}
        self.muted = set()  # Channels of the socket.
        self.orders = []  # The body of each that came.
        self._venue_url = venue_url
        self._sockets = set()
        self._refuses_sockets = False
        self._loop = asyncio.new_event_loop()

    def __enter__(self):
        threading.Thread(target=self._loop.run_forever, daemon=True).start()
        self.run(self._start())
        return self

    def __exit__(self, *_):
        self.run(self._session.close())
        self.run(self._runner.cleanup())
        self._loop.call_soon_threadsafe(self._loop.stop)

    def run(self, job):
        return asyncio.run_coroutine_threadsafe(job, self._loop).result(60)

    def cut_sockets(self):
        self._refuses_sockets = True
        for transport in list(self._sockets):
            self._loop.call_soon_threadsafe(transport.abort)

    def mend(self):
        self.once.clear()
        self.always.clear()
        self.muted.clear()
        self._refuses_sockets = False

    async def _start(self):
        app = web.Application()
        app.add_routes([web.get("/ws", self._socket), web.post("/{path}", self._call)])
        self._session = ClientSession()
        self._runner = web.AppRunner(app, handler_cancellation=True, shutdown_timeout=0.1)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", 0).start()
        self.url = f"http://127.0.0.1:{self._runner.addresses[0][1]}"

    async def _call(self, request):
        content = json.loads(body := await request.read())
        name = content.get("action", content)["type"]
        if name == "order":
            self.orders.append(body)
        fault = (
            self.once[name].popleft() if self.once[name] else self.always.get(name, Call.forward)
        )
        return await fault(Call(self._session, self._venue_url + request.path, body))

    async def _socket(self, request):
        if self._refuses_sockets:
            return web.Response(status=503)
        await (near := web.WebSocketResponse()).prepare(request)
        async with self._session.ws_connect(f"{self._venue_url}/ws") as far:
            self._sockets.add(transport := request.transport)
            down = asyncio.create_task(self._pass(far, near))
            try:
                await self._pass(near, far)
            finally:
                self._sockets.discard(transport)
                down.cancel()
        return near

    async def _pass(self, source, target):
        with suppress(ClientError, OSError):
            async for message in source:
                if json.loads(message.data).get("channel") not in self.muted:
                    await target.send_str(message.data)
            await target.close()
