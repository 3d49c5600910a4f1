"""The package as a user installs it, away from this checkout."""

import json
import os
import shutil
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import pytest
import requests

from tapeline.compiled import ROOT
from tapeline.toolchain import check_toolchain
from tests.program.load import place
from tests.running import Running, output_of

GIT = ["git", "-c", "user.name=Test", "-c", "user.email=test@localhost", "-c", "commit.gpgsign=no"]
# `make build` has compiled them all. One from each package shows that a wheel carries the result.
COMPILED = ["engine/matching/book.py", "schemas/amounts.py"]


def run(*command, **options):
    return subprocess.check_output(command, text=True, **options)


def commit_a_copy(target):
    names = run("git", "ls-files", "-z", "--cached", "--others", "--exclude-standard", cwd=ROOT)
    for name in names.split("\0"):
        if (ROOT / name).is_file():
            (target / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, target / name)
    with (target / "tapeline/compiled.py").open("a") as compiled:
        compiled.write(f"compiled_sources = lambda: {COMPILED}\n")
    for arguments in (["init", "-q"], ["add", "."], ["commit", "-qm", "Copy"]):
        run(*GIT, *arguments, cwd=target)


def environment_sharing_our_dependencies(root):
    """A path in a `.pth` file brings in packages, but not an editable install's import hook."""
    venv.create(root, symlinks=True)
    packages = Path(sysconfig.get_path("purelib", vars={"base": root}))
    (packages / "dependencies.pth").write_text(sysconfig.get_path("purelib"))
    return root / "bin"


@pytest.mark.timeout(600)
@pytest.mark.skipif(not (ROOT / ".git").exists(), reason="this is not a git checkout")
def test_a_wheel_from_a_git_url_serves_and_replays_beside_other_packages_of_our_names(tmp_path):
    commit_a_copy(tmp_path / "source")
    scripts = environment_sharing_our_dependencies(tmp_path / "venv")
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    pip = scripts / "python", "-P", "-m", "pip", "--quiet", "--disable-pip-version-check"
    offline = "--no-deps", "--no-index", "--no-cache-dir"
    url = f"git+{(tmp_path / 'source').as_uri()}"
    quick = environment | {"MYPYC_OPT_LEVEL": "0"}
    run(*pip, "wheel", *offline, "--no-build-isolation", "-w", tmp_path, url, env=quick)
    run(*pip, "install", *offline, "--ignore-installed", *tmp_path.glob("*.whl"), env=environment)
    shutil.rmtree(tmp_path / "source")
    for source in COMPILED:
        module = source.removesuffix(".py").replace("/", ".")
        loaded = run(scripts / "python", "-Ic", f"import {module} as m; print(m.__file__)")
        assert loaded.startswith(str(tmp_path / "venv"))
        assert loaded.strip().endswith(".so")

    project = tmp_path / "project"
    for name in ("api", "schemas"):
        (project / name).mkdir(parents=True)
        (project / name / "__init__.py").write_text("raise SystemExit('the wrong package')")
    options = {"cwd": project, "env": environment | {"PYTHONPATH": "."}}
    options["program"] = [scripts / "tapeline"]
    assert output_of("--version", **options).split()[1][0].isdigit()
    with Running(project / "data", **options) as exchange:
        place(exchange.ccxt(exchange.account(USDT=100)), "BUY", 1000)
        place(exchange.ccxt(exchange.account(BTC=1)), "SELL", 1000)
        for file in (ROOT / "api/console/static").rglob("*.*"):
            path = file.as_posix().rpartition("/static/")[2]
            assert requests.get(f"{exchange.url}/console/{path}").content == file.read_bytes()
        exchange.stop()
    assert (
        output_of(
            "sql", "--data", "data", "--format", "CSV", "SELECT count() FROM trades", **options
        )
        == "1\n"
    )
    assert json.loads(output_of("replay", "data", "--json", **options))["trades"] == 1


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda patch: patch.setattr(sys, "version_info", (3, 13, 0)), "too new for Bytewax"),
        (lambda patch: patch.setenv("CC", "no-such-cc -pthread"), "needs a C compiler"),
        (lambda patch: patch.setattr(sysconfig, "get_path", lambda _: str(ROOT)), "headers"),
    ],
)
def test_a_machine_that_cannot_build_is_told_why(monkeypatch, spoil, cause):
    with monkeypatch.context() as patch:
        spoil(patch)
        with pytest.raises(SystemExit, match=cause):
            check_toolchain()
