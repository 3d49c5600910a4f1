"""What a deployment's other roles say of themselves, which a gateway asks each of them."""

import asyncio

from msgspec import DecodeError, json

from monitoring.process import RoleHealth

_POLL_S = 1
_TIMEOUT_S = 3
_MAX_ANSWER_BYTES = 1024


class Peers:
    def __init__(self, addresses: tuple[str, ...]) -> None:
        """Each address is the `HOST:PORT` of a role's own port."""
        self.last_heard: dict[str, RoleHealth | None] = dict.fromkeys(addresses)
        self.silent = set(addresses)

    def furthest(self, role: str) -> RoleHealth | None:
        heard = (each for each in self.last_heard.values() if each and each.role == role)
        return max(heard, key=lambda each: each.batch, default=None)

    async def run(self) -> None:
        await asyncio.gather(*map(self._follow, self.last_heard))

    async def _follow(self, address: str) -> None:
        # Imported late: an embedded exchange has no peers, and would start 0.15 s later.
        from aiohttp import ClientError, ClientSession, ClientTimeout

        async with ClientSession(timeout=ClientTimeout(_TIMEOUT_S)) as session:
            while True:
                try:
                    async with session.get(
                        f"http://{address}/health", allow_redirects=False
                    ) as answer:
                        if (answer.content_length or float("inf")) > _MAX_ANSWER_BYTES:
                            raise DecodeError("that is not a role's health")
                        self.last_heard[address] = json.decode(await answer.read(), type=RoleHealth)
                    self.silent.discard(address)
                except (ClientError, TimeoutError, DecodeError):
                    self.silent.add(address)
                await asyncio.sleep(_POLL_S)
