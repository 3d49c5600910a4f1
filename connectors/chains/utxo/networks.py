"""The networks that we know, by genesis hash, and how each spells an address."""

from typing import Final

from embit import base58, bech32
from embit.script import Script
from msgspec import Struct

_OP_1: Final = 0x51
_MAX_ADDRESS_LENGTH: Final = 90


class UtxoNetwork(Struct, frozen=True):
    name: str
    segwit_prefix: str
    key_hash_prefix: int
    script_hash_prefix: int
    dust_atoms: int  # Nodes relay an output of this much, whatever its script.
    is_public: bool = True

    def address_of(self, script: bytes) -> str:
        """Empty for a script that has none."""
        if Script(script).script_type() is None:
            return ""
        key_hash, script_hash = bytes([self.key_hash_prefix]), bytes([self.script_hash_prefix])
        prefixes = {"bech32": self.segwit_prefix, "p2pkh": key_hash, "p2sh": script_hash}
        return str(Script(script).address(prefixes))

    def script_of(self, address: str) -> bytes:
        """embit's own reader takes the addresses of any network."""
        if len(address) > _MAX_ADDRESS_LENGTH:
            raise ValueError("the address is too long")
        if address.lower().startswith(self.segwit_prefix + "1"):
            version, program = bech32.decode(self.segwit_prefix, address)
            if version is None:
                raise ValueError("the address is malformed, or fails its checksum")
            if version != 0 and (version, len(program)) != (1, 32):
                raise ValueError("anyone could spend from an address of that witness version")
            return bytes([_OP_1 if version else 0, len(program), *program])
        try:
            payload = bytes(base58.decode_check(address))
        except ValueError:
            payload = b""
        if len(payload) == 21 and payload[0] == self.key_hash_prefix:
            return b"\x76\xa9\x14" + payload[1:] + b"\x88\xac"
        if len(payload) == 21 and payload[0] == self.script_hash_prefix:
            return b"\xa9\x14" + payload[1:] + b"\x87"
        raise ValueError(f"the address is not one of {self.name}, or fails its checksum")


# Litecoin's older prefix for scripts is left out: it is Bitcoin's too, and invites a costly slip.
NETWORKS: Final = {
    "000000000019d6689c085ae165831e934ff763ae46a2a6c172b3f1b60a8ce26f": UtxoNetwork(
        "Bitcoin", "bc", 0, 5, 546
    ),
    "000000000933ea01ad0ee984209779baaec3ced90fa3f408719526f8d77f4943": UtxoNetwork(
        "Bitcoin testnet3", "tb", 111, 196, 546
    ),
    "00000000da84f2bafbbc53dee25a72ae507ff4914b867c565be350b0da8bf043": UtxoNetwork(
        "Bitcoin testnet4", "tb", 111, 196, 546
    ),
    "00000008819873e925422c1ff0f99f7cc9bbb232af63a077a480a3633bee1ef6": UtxoNetwork(
        "Bitcoin signet", "tb", 111, 196, 546
    ),
    "0f9188f13cb7b2c71f2a335e3a4fc328bf5beb436012afca590b1a11466e2206": UtxoNetwork(
        "Bitcoin regtest", "bcrt", 111, 196, 546, is_public=False
    ),
    "12a765e31ffd4059bada1e25190f6e98c99d9714d334efa41a195a7e7e04bfe2": UtxoNetwork(
        "Litecoin", "ltc", 48, 50, 5460
    ),
    "4966625a4b2851d9fdee139e56211a0d88575f59ed816ff5e6a63deb4e3e29a0": UtxoNetwork(
        "Litecoin testnet", "tltc", 111, 58, 5460
    ),
    "530827f38f93b43ed12af0b3ad25a288dc02ed74d6d7857862df51fc56c416f9": UtxoNetwork(
        "Litecoin regtest", "rltc", 111, 58, 5460, is_public=False
    ),
}


def network_of(genesis_hash: str) -> UtxoNetwork:
    if genesis_hash not in NETWORKS:
        raise ValueError(f"no network of Bitcoin or Litecoin has the genesis hash {genesis_hash!r}")
    return NETWORKS[genesis_hash]


def coin_of(txid: str, index: int) -> str:
    return f"{txid}:{index}"


def outpoint_of(coin: str) -> tuple[str, int]:
    txid, _, index = coin.partition(":")
    return txid, int(index)
