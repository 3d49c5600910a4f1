"""Addresses and signatures of a UTXO chain. Ours are P2WPKH, and a body is a PSBT (BIP 174).

A segwit signature covers only its own input's amount, so two signings with different lies could
be joined into one huge fee. Each input therefore comes with the whole transaction that made it.
"""

from collections.abc import Callable, Sequence
from typing import Final

from coincurve import PrivateKey, PublicKey
from embit.hashes import hash160
from embit.psbt import PSBT
from embit.script import Script, Witness, p2pkh_from_p2wpkh
from embit.transaction import SIGHASH, Transaction

from connectors.chains.chain import Effect, Output, Signed, Unsigned
from connectors.chains.utxo.networks import coin_of, network_of
from schemas.custody_notes import CoinChange, Token

_NO_DELAY: Final = 1 << 31  # BIP 68.


class UtxoScheme:
    def __init__(self, network: str, tokens: Sequence[Token]) -> None:
        self._network = network_of(network)
        self._tokens = tokens

    def address_of(self, public_key: bytes) -> str:
        return self._network.address_of(b"\x00\x14" + hash160(PublicKey(public_key).format()))

    def canonical(self, address: str) -> str:
        return self._network.address_of(self._network.script_of(address))

    def effect(self, unsigned: Unsigned) -> Effect:
        transaction, asset = self._checked(unsigned), self._tokens[0].asset
        outputs = tuple(
            Output(self._network.address_of(each.script_pubkey.data), asset, each.value)
            for each in transaction.vout
        )
        if not outputs or not all(output.address for output in outputs):
            raise ValueError("it must pay addresses, and nothing else")
        paid_atoms = sum(each.value for each in transaction.vout)
        fee_atoms = sum(int(source.atoms) for source in unsigned.sources) - paid_atoms
        if fee_atoms < 0:
            raise ValueError("it pays more than it spends")
        return Effect(outputs, fee_atoms)

    def sign(self, unsigned: Unsigned, private_key_of: Callable[[str], bytes]) -> Signed:
        self.effect(unsigned)
        transaction = self._checked(unsigned)
        for index, source in enumerate(unsigned.sources):
            key = PrivateKey(private_key_of(source.address))
            public_key = key.public_key.format()
            if self.address_of(public_key) != source.address:
                raise ValueError(f"the key is not that of {source.address}")
            code = p2pkh_from_p2wpkh(Script(self._network.script_of(source.address)))
            digest = transaction.sighash_segwit(index, code, int(source.atoms))
            signature = key.sign(digest, hasher=None) + bytes([SIGHASH.ALL])
            transaction.vin[index].witness = Witness([signature, public_key])
        return Signed(transaction.txid().hex(), transaction.serialize())

    def is_signed_form(self, unsigned: Unsigned, signed: Signed) -> bool:
        try:
            txid = Transaction.parse(signed.raw).txid().hex()
        except Exception:  # embit raises many kinds, some of them bare.
            return False
        return bool(signed.hash == txid == self._checked(unsigned).txid().hex())

    def _checked(self, unsigned: Unsigned) -> Transaction:
        """Its transaction, once the parents in the body have proved the sources."""
        try:
            psbt = PSBT.parse(unsigned.body)
            transaction = psbt.tx
            is_proved = all(each.non_witness_utxo.txid() == each.txid for each in psbt.inputs)
            spent = [(each, each.non_witness_utxo.vout[each.vout]) for each in psbt.inputs]
        except Exception:  # embit raises many kinds, some of them bare.
            raise ValueError("it is not a PSBT with the parent of each input") from None
        proved = [
            CoinChange(
                coin_of(each.txid.hex(), each.vout),
                self._network.address_of(output.script_pubkey.data),
                self._tokens[0].asset,
                str(output.value),
            )
            for each, output in spent
        ]
        if not is_proved or not proved or proved != list(unsigned.sources):
            raise ValueError("its sources are not what its inputs' parents prove")
        coins = tuple(each.coin for each in proved)
        if unsigned.claims != coins or len(set(coins)) != len(coins):
            raise ValueError("it must claim its inputs, each once")
        if transaction.locktime or any(each.sequence < _NO_DELAY for each in transaction.vin):
            raise ValueError("it is locked until a later time")
        return transaction
