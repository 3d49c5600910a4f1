"""All of the work on one chain, a bounded step at a time."""

from functools import partial

from msgspec.structs import asdict

from connectors.chains.chain import Node, Scheme
from connectors.chains.factory import scheme_for, scheme_of
from connectors.chains.settings import ChainSettings
from connectors.signer.addresses import deposit_address
from connectors.signer.signer import Signer, SignerUnavailable
from connectors.wallet.books import Books, Halt, Link
from connectors.wallet.listing import check_network, policies_of, tokens_of, wallets_of
from connectors.wallet.payer import Payer
from connectors.wallet.scanner import Scanner
from connectors.wallet.sender import Sender
from connectors.wallet.treasurer import Treasurer
from schemas.codes import Reason, names
from schemas.custody_notes import Chain, ConfigureChain

_RETRY_POLLS = 5  # Before a payment that could not be made is tried again.
_REFUSALS = {
    Reason.NOT_ALLOWED: "a logged token's contract and decimals cannot change",
    Reason.ALREADY_EXISTS: "another chain in the log is on the same network",
    Reason.MADE_UP_MONEY: "the ledger has made-up money, so it cannot use a public network",
}


def configure(
    name: str, settings: ChainSettings, link: Link, node: Node, signer: Signer, *, is_sandbox: bool
) -> Chain:
    """Bring the log up to the settings. Raises `Halt`, `OSError` or `Refused`."""
    vault = link.read(lambda registry: registry.custody.vaults.get(name))
    assets = link.read(lambda registry: dict(registry.catalog.assets_by_name))
    logged, network = vault.chain if vault else None, node.network()
    check_network(network, logged, is_sandbox=is_sandbox)
    # Deposits go on while the signer is down, so the keeper checks the logged keys when it can.
    wallets = wallets_of(logged) if logged else signer.wallets(name)
    try:
        scheme = scheme_for(settings.kind, network.name)
        if settings.cold and scheme.canonical(settings.cold) != wallets.cold:
            raise ValueError(f"the cold address must stay {wallets.cold}")
    except ValueError as error:
        raise Halt(str(error)) from None
    chain = Chain(
        name,
        settings.kind,
        network.name,
        network.is_public,
        settings.confirmations,
        tokens=tokens_of(settings, scheme, assets, logged),
        new_address_wait_us=settings.new_address_wait_s * 1_000_000,
        **asdict(wallets),
    )
    if chain != logged and (reason := link.send(ConfigureChain(chain, operator="config"))):
        raise Halt(f"the settings are refused: {_REFUSALS.get(reason, names(Reason)[reason])}")
    return chain


class Keeper:
    """It keeps nothing that matters, so it may be killed at any point, or run twice."""

    def __init__(
        self,
        chain: Chain,
        settings: ChainSettings,
        link: Link,
        node: Node,
        signer: Signer,
        scheme: Scheme | None = None,
    ) -> None:
        scheme = scheme or scheme_of(chain)
        self.books = books = Books(link, chain)
        policies = policies_of(settings, link.read(lambda r: dict(r.catalog.assets_by_name)))
        derive = partial(deposit_address, scheme, chain.deposit_key)
        self.scanner = Scanner(books, node, derive)
        self._signer = signer
        self._sender = Sender(books, node, scheme, signer, settings.stuck_blocks)
        self._retry_us = _RETRY_POLLS * settings.poll_ms * 1000
        self._payer = Payer(books, node, self._sender, self._retry_us)
        self._treasurer = Treasurer(books, node, scheme, self._sender, policies)
        self._round = "", 0  # The block and the time of the last of the signer's checks.
        self._signer_fault: SignerUnavailable | None = None

    def poll(self, now_us: int) -> bool:
        """Says whether it has caught up. Raises `Halt`, `OSError` or `Refused`."""
        if not self.scanner.poll():
            return False
        block_hash = self.books.vault.scans[-1].block_hash
        is_due = block_hash != self._round[0] or now_us >= self._round[1] + self._retry_us
        if is_due:
            self._check_signer()
            self._round = block_hash, now_us
        self._sender.tend(self.scanner.head_height)
        self._payer.poll(now_us)
        if self._signer_fault:
            raise self._signer_fault.with_traceback(None)
        if is_due:
            self._treasurer.poll(now_us)
        return True

    def _check_signer(self) -> None:
        try:
            wallets, self._signer_fault = self._signer.wallets(self.books.name), None
        except SignerUnavailable as fault:
            self._signer_fault = fault
            return
        if wallets != wallets_of(self.books.vault.chain):
            problem = "the signer's keys are not those of the logged addresses"
            self.books.alert(f"keys:{wallets}", problem)
            raise Halt(problem)
