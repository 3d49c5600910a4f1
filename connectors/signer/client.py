"""The `Signer` that asks our signer's process."""

import asyncio
from collections.abc import Mapping
from pathlib import Path

from msgspec import msgpack

from connectors.chains.chain import Signed, Unsigned
from connectors.signer.signer import Refused, SignerUnavailable, Wallets
from connectors.signer.wire import (
    MAX_MESSAGE_BYTES,
    TIMEOUT_S,
    Answer,
    AskSignature,
    AskWallets,
    Question,
    Wire,
    read_secret,
)
from streams.sockets import host_and_port, shortened


class RemoteSigner:
    """Its calls block, so an event loop makes them in a thread. The signer may start later."""

    def __init__(self, address: str, secret_file: Path) -> None:
        self._address = address
        self._secret_file = secret_file

    def wallets(self, chain: str) -> Wallets:
        answer = self._ask(AskWallets(chain))
        if answer.wallets is None:
            raise Refused(answer.refusal)
        return answer.wallets

    def sign(self, unsigned: Unsigned, accounts: Mapping[str, int]) -> Signed:
        answer = self._ask(AskSignature(unsigned, dict(accounts)))
        if answer.signed is None:
            raise Refused(answer.refusal)
        return answer.signed

    def _ask(self, question: Question) -> Answer:
        if len(payload := msgpack.encode(question)) > MAX_MESSAGE_BYTES:
            raise Refused(f"the signer takes no request over {MAX_MESSAGE_BYTES} bytes")
        try:
            return msgpack.decode(asyncio.run(self._exchange(payload)), type=Answer)
        except TimeoutError:
            cause = f"it did not answer in {TIMEOUT_S} s"
        except EOFError:
            cause = "it closed the connection"
        except OSError as error:
            cause = error.strerror or str(error)
        raise SignerUnavailable(f"no signer at {self._address}: {cause}")

    async def _exchange(self, payload: bytes) -> bytes:
        async with asyncio.timeout(TIMEOUT_S):
            reader, writer = await self._connect()
            try:
                secret = read_secret(self._secret_file)
                wire = await Wire.open(reader, writer, secret, is_server=False)
                await wire.send(payload)
                return await wire.receive()
            finally:
                writer.transport.abort()

    async def _connect(self) -> tuple[asyncio.StreamReader, asyncio.StreamWriter]:
        if not self._address.startswith("/"):
            return await asyncio.open_connection(*host_and_port(self._address))
        with shortened(Path(self._address)) as short:
            return await asyncio.open_unix_connection(short)
