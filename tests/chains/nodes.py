"""Real nodes on loopback. The fixtures `anvil` and `litecoind` last for the session.

Neither mines until told. Both have `kind`, `url`, `network`, `height`, `pay`, `mine`,
`reorganise`, `balance` and `new_address`. Amounts are atoms.
"""

import os
import subprocess
import time
from contextlib import suppress
from decimal import Decimal
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest
import requests

from tests.brokers import free_port
from tests.programs import program


class RpcError(Exception):
    pass


class _Daemon:
    """As a context manager it is started, and killed at the end."""

    def __enter__(self):
        self._folder = TemporaryDirectory()
        self._session = requests.Session()
        self._session.trust_env = False
        self.port = free_port()
        command = self._command(self._folder.name)
        self._process = subprocess.Popen(command, stdout=subprocess.DEVNULL)
        try:
            self._wait()
            self._prepare()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        self._process.kill()
        self._process.wait()
        self._session.close()
        self._folder.cleanup()

    def rpc(self, method, *params):
        request = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}
        answer = self._session.post(self.url, json=request, timeout=60).json(parse_float=Decimal)
        if answer.get("error"):
            raise RpcError(answer["error"])
        return answer["result"]

    def _wait(self):
        deadline = time.monotonic() + 60
        while self._process.poll() is None and time.monotonic() < deadline:
            with suppress(OSError, RpcError):
                return self.height
            time.sleep(0.05)
        raise RuntimeError(f"the {self.kind} node did not start: status {self._process.poll()}")


class Anvil(_Daemon):
    kind = "evm"
    decimals = 18

    def __init__(self, chain_id=31337):
        self.network = str(chain_id)

    @property
    def url(self):
        return f"http://127.0.0.1:{self.port}"

    @property
    def height(self):
        return int(self.rpc("eth_blockNumber"), 16)

    def _command(self, folder):
        where = ["--host", "127.0.0.1", "--port", str(self.port), "--cache-path", folder]
        return [program("anvil"), *where, "--chain-id", self.network, "--no-mining", "--quiet"]

    def _prepare(self):
        self._payer = self.rpc("eth_accounts")[0]

    def new_address(self):
        from eth_utils import to_checksum_address

        return to_checksum_address(os.urandom(20))

    def send(self, **fields):
        return self.rpc("eth_sendTransaction", {"from": self._payer, **fields})

    def pay(self, address, atoms):
        return self.send(to=address, value=hex(atoms), gas=hex(21_000))

    def mine(self, blocks=1):
        self.rpc("anvil_mine", blocks)

    def reorganise(self, depth):
        """Empty blocks, one more of them, take the place of the last. Their payments are gone."""
        # Or an empty block could be made again with the hash that it had.
        self.rpc("anvil_setCoinbase", self.new_address())
        self.rpc("anvil_reorg", depth, [])
        self.mine()

    def balance(self, address):
        return int(self.rpc("eth_getBalance", address, "latest"), 16)

    def deploy_token(self):
        """It mines a block."""
        sent = self.send(data=_token_code(), gas=hex(3_000_000))
        self.mine()
        return Erc20(self, self.rpc("eth_getTransactionReceipt", sent)["contractAddress"])


class Erc20:
    """Token.sol. Like any other payment, each call waits for a block."""

    decimals = 6
    HONEST, REVERTS, RETURNS_FALSE, DOES_NOTHING = range(4)

    def __init__(self, anvil, address):
        from eth_utils import to_checksum_address

        self._anvil = anvil
        self.address = to_checksum_address(address)

    def call(self, signature, *arguments, value=0, gas=500_000):
        data = _call_data(signature, arguments)
        return self._anvil.send(to=self.address, data=data, value=hex(value), gas=hex(gas))

    def pay(self, address, atoms):
        return self.pay_many({address: atoms})

    def pay_many(self, amounts):
        return self.call("mint(address[],uint256[])", list(amounts), list(amounts.values()))

    def forward(self, amounts):
        """Pays the chain's own coin from the contract."""
        addresses, values = list(amounts), list(amounts.values())
        return self.call("forward(address[],uint256[])", addresses, values, value=sum(values))

    def set_mode(self, mode):
        return self.call("setMode(uint8)", mode)

    def balance(self, address):
        call = {"to": self.address, "data": _call_data("balanceOf(address)", [address])}
        return int(self._anvil.rpc("eth_call", call, "latest"), 16)


def _call_data(signature, arguments):
    from eth_abi import encode
    from eth_utils import keccak

    types = signature[signature.index("(") + 1 : -1].split(",")
    return "0x" + (keccak(text=signature)[:4] + encode(types, arguments)).hex()


@cache
def _token_code():
    with TemporaryDirectory() as folder:
        command = [program("solcjs"), "--bin", "--output-dir", folder, "Token.sol"]
        subprocess.run(command, cwd=Path(__file__).parent, check=True, capture_output=True)
        return "0x" + next(Path(folder).glob("*Token.bin")).read_text()


class Litecoind(_Daemon):
    """Its wallet plays the outside world. The connector uses none."""

    kind = "utxo"
    decimals = 8
    password = "a-password-for-tests"

    @property
    def url(self):
        return f"http://tapeline:{self.password}@127.0.0.1:{self.port}"

    @property
    def height(self):
        return self.rpc("getblockcount")

    def _command(self, folder):
        alone = "-listen=0 -connect=0 -dnsseed=0 -discover=0 -upnp=0 -networkactive=0"
        rpc = f"-rpcbind=127.0.0.1 -rpcallowip=127.0.0.1 -rpcport={self.port} -rpcuser=tapeline"
        rules = "-regtest -vbparams=mweb:-2:0 -fallbackfee=0.0002 -keypool=5 -dbcache=4 -par=1"
        rules += " -mempoolreplacement=1"  # Unlike Bitcoin Core, it must be asked.
        flags = f"{alone} {rpc} {rules} -rpcpassword={self.password}".split()
        return [program("litecoind"), f"-datadir={folder}", *flags]

    def _prepare(self):
        self.network = self.rpc("getblockhash", 0)
        self.rpc("createwallet", "world")
        self.rpc("generatetoaddress", 30, self.rpc("getnewaddress", "", "bech32"))
        self.mine(100)

    def new_address(self):
        from embit import bech32

        return bech32.encode("rltc", 0, os.urandom(20))

    def pay(self, address, atoms):
        return self.pay_many({address: atoms})

    def pay_many(self, amounts):
        coins = {address: f"{Decimal(atoms).scaleb(-8):f}" for address, atoms in amounts.items()}
        return self.rpc("sendmany", "", coins)

    def mine(self, blocks=1):
        self.rpc("generatetoaddress", blocks, self.new_address())

    def reorganise(self, depth):
        """Empty blocks, one more of them, take the place of the last.

        Their payments return to the mempool, so the next `mine` takes them, unless `drop`ped.
        """
        self.rpc("invalidateblock", self.rpc("getblockhash", self.height - depth + 1))
        for _ in range(depth + 1):
            self.rpc("generateblock", self.new_address(), [])

    def drop(self, txid, fee_atoms=10**8):
        """Keeps a transaction out of blocks. The opposite fee lets it in again."""
        self.rpc("prioritisetransaction", txid, 0, -fee_atoms)
        if fee_atoms > 0:  # Or the wallet would build on its change.
            outputs = self.rpc("listunspent", 0, 0)
            mine = [{"txid": txid, "vout": o["vout"]} for o in outputs if o["txid"] == txid]
            self.rpc("lockunspent", False, mine)

    def balance(self, address):
        return int(self.rpc("scantxoutset", "start", [f"addr({address})"])["total_amount"] * 10**8)


@pytest.fixture(scope="session")
def anvil():
    with Anvil() as node:
        yield node


@pytest.fixture(scope="session")
def litecoind():
    with Litecoind() as node:
        yield node
