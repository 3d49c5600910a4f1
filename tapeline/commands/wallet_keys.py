"""The `tapeline wallet` commands that hold a seed. None of them opens a connection."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer

app = Typer(no_args_is_help=True, help="Manage the wallets of custody, and their keys.")

Keystore = Annotated[Path, Argument(metavar="KEYSTORE", help="The file of the encrypted seed.")]
PassphraseFile = Annotated[Path, Option(metavar="FILE", help="Holds the keystore's passphrase.")]
Cold = Annotated[bool, Option("--cold", help="It is the cold wallet's, and stays offline.")]
Chains = Annotated[Path, Option(metavar="FILE", help="The configuration, for its chains.")]


@app.command()
def create(keystore: Keystore, passphrase_file: PassphraseFile, cold: Cold = False) -> None:
    """Make a new seed and, if its file is missing, a passphrase."""
    from tapeline.custody.keystores import create

    create(keystore, passphrase_file, "cold" if cold else "hot")


@app.command()
def addresses(keystore: Keystore, passphrase_file: PassphraseFile, config: Chains) -> None:
    """Print a keystore's addresses on each chain."""
    from tapeline.custody.keystores import print_addresses

    print_addresses(keystore, passphrase_file, config)


@app.command()
def split(
    keystore: Keystore,
    passphrase_file: PassphraseFile,
    to: Annotated[Path, Option(metavar="DIR", help="A new folder, for a file of each share.")],
    threshold: Annotated[int, Option(min=2, max=16, help="How many recover the seed.")] = 3,
    shares: Annotated[int, Option(min=2, max=16, help="How many to make.")] = 5,
) -> None:
    """Back up a seed as Shamir shares (SLIP-39), which need no passphrase."""
    from tapeline.custody.keystores import write_shares

    write_shares(keystore, passphrase_file, to, threshold, shares)


@app.command()
def recover(
    keystore: Keystore,
    shares: Annotated[list[Path], Argument(help="Files with a share on each line.")],
    passphrase_file: PassphraseFile,
    cold: Cold = False,
) -> None:
    """Make a keystore from enough shares."""
    from tapeline.custody.keystores import recover

    recover(keystore, passphrase_file, "cold" if cold else "hot", shares)


@app.command()
def sign(
    unsigned: Annotated[Path, Argument(help="An unsigned transaction, in JSON.")],
    signed: Annotated[Path, Argument(help="A new file, for the signed one.")],
    keystore: Annotated[Path, Option(metavar="FILE", help="The cold wallet's.")],
    passphrase_file: PassphraseFile,
    config: Chains,
) -> None:
    """Show what a transaction from the cold wallet pays, ask, and sign it."""
    from tapeline.custody.keystores import sign_offline

    sign_offline(unsigned, signed, keystore, passphrase_file, config)
