"""Who signed an action, by EIP-712. Its libraries are slow to load, so it is imported on use."""

from functools import lru_cache

from coincurve import PrivateKey, PublicKey
from Crypto.Hash import keccak
from msgspec import msgpack, to_builtins

from api.hyperliquid.actions import Envelope, WalletAction

_HASHED_ACTIONS_CHAIN = 1337


def signer_of(envelope: Envelope, *, as_mainnet: bool = False) -> str | None:
    """Nearly any signature gives some address. It is a stranger's if anything was changed."""
    action, signature = envelope.action, envelope.signature
    if isinstance(action, WalletAction):
        domain = _domain("HyperliquidSignTransaction", int(action.signature_chain_id, 16))
        message = _wallet_message(action)
    else:
        domain = _domain("Exchange", _HASHED_ACTIONS_CHAIN)
        message = _hash(_agent_prefix("a" if as_mainnet else "b") + _action_hash(envelope))
    compact = _hex_word(signature.r) + _hex_word(signature.s) + bytes([signature.v - 27])
    try:
        key = PublicKey.from_signature_and_message(compact, b"\x19\x01" + domain + message, _hash)
    except ValueError:
        return None
    return _address(key)


def address_of_key(private_key: str) -> str:
    return _address(PrivateKey(_hex_word(private_key)).public_key)


def _action_hash(envelope: Envelope) -> bytes:
    vault, expiry_ms = envelope.vault_address, envelope.expires_after
    return _hash(
        msgpack.encode(envelope.action)
        + envelope.nonce.to_bytes(8)
        + (b"\0" if vault is None else b"\1" + bytes.fromhex(vault[2:]))
        + (b"" if expiry_ms is None else b"\0" + expiry_ms.to_bytes(8))
    )


def _wallet_message(action: WalletAction) -> bytes:
    fields = f"string hyperliquidChain,{action.signed_fields},uint64 nonce"
    values = to_builtins(action)
    words = [_text_word(f"HyperliquidTransaction:{type(action).__name__}({fields})")]
    for kind, name in map(str.split, fields.split(",")):
        if kind == "string":
            words.append(_text_word(values[name] or ""))
        else:
            words.append(
                _hex_word(values[name]) if kind == "address" else values[name].to_bytes(32)
            )
    return _hash(b"".join(words))


@lru_cache(16)
def _domain(name: str, chain_id: int) -> bytes:
    kind = "EIP712Domain(string name,string version,uint256 chainId,address verifyingContract)"
    return _hash(b"".join(map(_text_word, (kind, name, "1"))) + chain_id.to_bytes(32) + bytes(32))


@lru_cache(2)
def _agent_prefix(source: str) -> bytes:
    return _text_word("Agent(string source,bytes32 connectionId)") + _text_word(source)


def _address(key: PublicKey) -> str:
    return "0x" + _hash(key.format(compressed=False)[1:])[-20:].hex()


def _text_word(text: str) -> bytes:
    return _hash(text.encode())


def _hex_word(text: str) -> bytes:
    return int(text, 16).to_bytes(32)


def _hash(data: bytes) -> bytes:
    return keccak.new(data=data, digest_bits=256).digest()
