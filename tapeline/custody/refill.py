"""A refill from the cold wallet: drafted here, signed offline, then logged for the worker."""

import asyncio
from collections.abc import Awaitable, Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from msgspec import json
from msgspec.structs import replace

from connectors.chains.chain import CannotPay, NeedsGas, Output, Signed, Unsigned
from connectors.chains.factory import scheme_of
from connectors.wallet.books import Found
from connectors.wallet.sender import payment_of
from engine.admission.registry import Registry
from engine.admission.request import operate
from engine.custody.vault import Vault
from flows.link.remote import RemoteExchange
from schemas.amounts import format_units, parse_units
from schemas.codes import Reason, names
from streams.files import write_secret
from tapeline.admin import local_user
from tapeline.custody.chains import node_for, recall_chains
from tapeline.custody.transaction_files import read_transaction
from tapeline.errors import UserError
from tapeline.files import check_new
from tapeline.folder import DataFolder
from tapeline.identity import read_master_key
from tapeline.lock import running_url

_PATIENCE_S = 60


def draft(
    folder: DataFolder, sequencers: Sequence[str], chain: str, wanted: Sequence[str], target: Path
) -> None:
    """`wanted` is an amount and an asset, or else empty, to replace the refill that is stuck."""
    check_new(target)

    async def registry_of(exchange: RemoteExchange) -> Registry:
        return exchange.view.registry

    registry = _with_exchange(folder, sequencers, registry_of)
    vault, settings = _vault(registry, chain), recall_chains(folder).get(chain)
    if settings is None:
        raise UserError(f"{folder.root} has not been run with [chains.{chain}]")
    node, cold = node_for(chain, settings), vault.chain.cold
    attempts = [each for each in vault.payments.values() if each.purpose == "refill"]
    with _told_plainly(vault):
        if wanted:
            unsigned = node.draft(vault, [cold], [_output(registry, vault, *wanted)])
        elif attempts:
            oldest = [each for each in attempts if each.claims[0] == attempts[0].claims[0]]
            unsigned = node.replace(vault, oldest[-1])
        else:
            raise UserError(f"{chain} has no refill to replace")
    write_secret(target, json.encode(unsigned) + b"\n")
    print(f"Wrote {target}, from {cold} to the hot wallet, {vault.chain.hot}")
    print("Sign it offline with `tapeline wallet sign`, then give both to `tapeline wallet submit`")


def submit(folder: DataFolder, sequencers: Sequence[str], source: Path, signed_file: Path) -> None:
    unsigned, signed = read_transaction(source, Unsigned), read_transaction(signed_file, Signed)

    async def log(exchange: RemoteExchange) -> int:
        vault = _vault(exchange.view.registry, unsigned.chain)
        with _told_plainly(vault):
            _check(vault, unsigned, signed)
        payment = replace(payment_of(unsigned, signed, "refill"), operator=local_user())
        reason = (await exchange.execute(operate(payment))).reason
        return Reason.NONE if signed.hash in vault.payments else reason

    if (reason := _with_exchange(folder, sequencers, log)) == Reason.ALREADY_EXISTS:
        raise UserError("what it spends has been spent, by this refill or another")
    if reason:
        raise UserError(f"it may not have been logged ({names(Reason)[reason]}): try again")
    print(f"Logged {signed.hash}. The wallet worker sends it")


def _check(vault: Vault, unsigned: Unsigned, signed: Signed) -> None:
    scheme, chain = scheme_of(vault.chain), vault.chain
    payees = {output.address for output in scheme.effect(unsigned).outputs}
    if {each.address for each in unsigned.sources} != {chain.cold}:
        raise ValueError("it is not from the cold wallet")
    if not payees <= {chain.hot, chain.cold}:
        raise ValueError("it pays an address other than the hot wallet's")
    if not scheme.is_signed_form(unsigned, signed):
        raise ValueError("the signed file is not of that unsigned one")


def _output(registry: Registry, vault: Vault, amount: str, name: str) -> Output:
    asset = registry.catalog.assets_by_name.get(name)
    if asset is None or (token := vault.token(asset.id)) is None:
        raise ValueError(f"it does not carry {name!r}")
    # In units, as wei would not fit.
    scale = min(asset.scale, token.decimals)
    atoms = parse_units(amount, scale) * 10 ** (token.decimals - scale)
    held_atoms = vault.totals_atoms.get((vault.wallet_of(vault.chain.cold), asset.id), 0)
    return Output(vault.chain.hot, asset.id, None if atoms == held_atoms else atoms)


def _vault(registry: Registry, chain: str) -> Vault:
    if chain not in registry.custody.vaults:
        raise UserError(f"the log has no chain {chain!r}")
    return registry.custody.vaults[chain]


@contextmanager
def _told_plainly(vault: Vault) -> Iterator[None]:
    try:
        yield
    except NeedsGas as need:
        amount = format_units(need.atoms, vault.chain.tokens[0].decimals)
        raise UserError(f"{need.address} needs {amount} more of the chain's coin for gas") from None
    except (CannotPay, ValueError) as cause:
        raise UserError(f"no refill on {vault.chain.name}: {cause}") from None


def _with_exchange(
    folder: DataFolder, sequencers: Sequence[str], job: Callable[[RemoteExchange], Awaitable[Found]]
) -> Found:
    if not sequencers:
        running_url(folder)
    addresses, master_key = sequencers or (folder.link_address,), read_master_key(folder)

    async def run(checkpoint: Path) -> Found:
        exchange = await RemoteExchange.open(addresses, master_key, folder.events, checkpoint)
        following = asyncio.create_task(exchange.run())
        try:
            async with asyncio.timeout(_PATIENCE_S):
                await exchange.catch_up()
                return await job(exchange)
        except TimeoutError:
            raise UserError(f"the exchange did not answer: {exchange.problem}") from None
        finally:
            following.cancel()
            await asyncio.wait([following])

    with TemporaryDirectory() as scratch:
        return asyncio.run(run(Path(scratch, "view")))
