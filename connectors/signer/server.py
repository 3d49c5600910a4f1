"""Serves a `Signer` to whoever has the shared secret."""

import asyncio
import logging
import socket

from msgspec import msgpack

from connectors.signer.signer import Refused, Signer
from connectors.signer.wire import TIMEOUT_S, Answer, AskWallets, Wire, WireError, read_question

MAX_CONNECTIONS = 32
_MAX_REFUSAL_CHARACTERS = 300

logger = logging.getLogger(__name__)


async def serve(signer: Signer, listener: socket.socket, secret: bytes) -> None:
    """Until cancelled. Requests are decided one at a time, so no two can share a limit's room."""
    room = asyncio.Semaphore(MAX_CONNECTIONS)

    async def attend(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        try:
            if room.locked():
                return
            async with room, asyncio.timeout(TIMEOUT_S):
                wire = await Wire.open(reader, writer, secret, is_server=True)
                await wire.send(msgpack.encode(answer(signer, await wire.receive())))
                await reader.read(1)  # The caller hangs up once it has it all.
        except WireError as error:
            logger.warning("turned a caller away: %s", error)
        except (ConnectionError, TimeoutError, EOFError):
            pass
        finally:
            writer.transport.abort()

    async with await asyncio.start_server(attend, sock=listener) as server:
        await server.serve_forever()


def answer(signer: Signer, payload: bytes) -> Answer:
    try:
        question = read_question(payload)
        if isinstance(question, AskWallets):
            return Answer(wallets=signer.wallets(question.chain))
        return Answer(signed=signer.sign(question.unsigned, question.accounts))
    except (Refused, ValueError) as error:
        refusal = str(error)[:_MAX_REFUSAL_CHARACTERS]
        logger.warning("refused: %r", refusal)
        return Answer(refusal=refusal)
