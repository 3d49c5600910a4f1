"""The outside programs that tests run: `program("promtool")` gives the path of one.

`python -m tests.programs` unpacks those that are not on PATH into .venv/programs. It needs only the
standard library and no root, and neither runs a package's scripts nor starts a service.
"""

import os
import platform
import shlex
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path
from tempfile import TemporaryDirectory

HOME = Path(__file__).resolve().parent.parent / ".venv" / "programs"
_PROCESSOR = "arm64" if platform.machine() == "aarch64" else "amd64"
_ANVIL = f"@foundry-rs/anvil-linux-{_PROCESSOR}"

# A program's package, and its place there. Debian keeps one version of each, so those have no pin.
DEBIAN = {
    "prometheus": ("prometheus", "usr/bin/prometheus"),
    "promtool": ("prometheus", "usr/bin/promtool"),
    "litecoind": ("litecoind", "usr/lib/litecoin/litecoind"),
    "chromium": ("chromium", "usr/lib/chromium/chromium"),
}
NPM = {
    "anvil": (f"{_ANVIL}@1.7.1", f"node_modules/{_ANVIL}/bin/anvil"),
    "solcjs": ("solc@0.8.39", "node_modules/solc/solc.js"),
}


class MissingProgramError(Exception):
    pass


def program(name):
    if path := _find(name):
        return path
    raise MissingProgramError(f"{name} is missing: run `make programs`, or put it on PATH")


def _find(name):
    return shutil.which(name) or shutil.which(name, path=HOME / "bin")


def _run(*command):
    if shutil.which(command[0]) is None:
        raise MissingProgramError(f"this machine has no {command[0]}")
    result = subprocess.run(command, capture_output=True, text=True)
    if result.returncode != 0:
        raise MissingProgramError(f"{command[0]} said: {' '.join(result.stderr.split())[:300]}")


def _unpack_from_debian(packages):
    """With the libraries that this machine lacks. apt works on lists and a cache of its own."""
    with TemporaryDirectory() as scratch:
        for folder in ("lists", "archives"):
            Path(scratch, folder, "partial").mkdir(parents=True)
        apt = "apt-get", "-qq", f"-oDir::State::Lists={scratch}/lists", f"-oDir::Cache={scratch}"
        apt += "-oDebug::NoLocking=1", "-oAcquire::Languages=none", "-oAcquire::Retries=3"
        _run(*apt, "update", "--error-on=any")
        _run(*apt, "install", "--download-only", "--no-install-recommends", *packages)
        for archive in Path(scratch).glob("archives/*.deb"):
            _run("dpkg", "--extract", archive, HOME)


def _unpack_from_npm(packages):
    _run("npm", "install", "--prefix", HOME, "--ignore-scripts", "--no-audit", *packages)


def _write_launcher(name, target):
    """`exec` keeps the process id, so that a test can kill what it started."""
    multiarch = sysconfig.get_config_var("MULTIARCH")
    folders = f"usr/lib/{multiarch}", f"usr/lib/{multiarch}/pulseaudio", f"lib/{multiarch}"
    libraries = shlex.quote(os.pathsep.join(str(HOME / folder) for folder in folders))
    launcher = HOME / "bin" / name
    start = f'LD_LIBRARY_PATH={libraries} exec {shlex.quote(str(target))} "$@"'
    launcher.write_text(f"#!/bin/sh\n{start}\n")
    for path in (target, launcher):
        path.chmod(0o755)


def install(programs, unpack):
    missing = {name: source for name, source in programs.items() if not _find(name)}
    if not missing:
        return
    names = ", ".join(missing)
    print(f"Installing {names} in .venv/programs", flush=True)
    (HOME / "bin").mkdir(parents=True, exist_ok=True)
    try:
        unpack({package for package, _ in missing.values()})
        for name, (_, place) in missing.items():
            _write_launcher(name, HOME / place)
    except (MissingProgramError, OSError) as cause:
        sys.exit(f"Could not install {names} ({cause}): put them on PATH")


if __name__ == "__main__":
    install(DEBIAN, _unpack_from_debian)
    install(NPM, _unpack_from_npm)
