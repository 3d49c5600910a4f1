"""One exchange with a FIX port for the whole folder, and clients of it."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from uuid import uuid4

import pytest

from tests.fix.clients import STANDARD_DICTIONARY, FixExchange, QuickFix, RawClient


@pytest.fixture(scope="package")
def exchange(tmp_path_factory):
    with FixExchange(tmp_path_factory.mktemp("fix") / "data") as running:
        yield running
        assert "Traceback" not in running.output


@pytest.fixture
def raw(exchange):
    """Connects a `RawClient`, which has yet to log on."""
    with ExitStack() as clients:

        def connect(account, comp_id="CLIENT", **options):
            client = RawClient(exchange.fix_port, account, comp_id, **options)
            return clients.enter_context(closing(client))

        yield connect


@pytest.fixture(scope="package")
def closer():
    """QuickFIX idles for up to a second as it stops, which the next test need not wait for."""
    with ThreadPoolExecutor() as threads:
        yield threads


@pytest.fixture
def initiator(exchange, closer, tmp_path):
    """Logs a `QuickFix` on. A process can have only one of each SenderCompID at a time."""
    with ExitStack() as clients:

        def start(account, comp_id=None, dictionary=STANDARD_DICTIONARY, port=None, **options):
            port, comp_id = port or exchange.fix_port, comp_id or uuid4().hex[:12]
            client = QuickFix(port, account, comp_id, tmp_path, dictionary, **options)
            clients.callback(closer.submit, client.close)
            return client.wait_for_logon()

        yield start
