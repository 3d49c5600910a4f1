"""The manual: its examples run as a reader would run them, and what it names exists.

Every `sh`, `python` and `sql` block runs against one demo, unless a word after its language says
otherwise. The blocks of scenario tables are run by tests/engine.

    sh not-run=docker   it needs what the demo lacks, so it is only parsed: see `NOT_RUN`
    sh run-by=PATH      that test runs it
    text output         what the block before it prints, with `...` for anything
    csv file=NAME       the reader saves it under this name

`export NAME=...` is the reader copying a value from what was printed: see `PRINTED_AS`.
"""

import doctest
import json
import os
import re
import shlex
import subprocess
import sys
from contextlib import redirect_stdout
from dataclasses import dataclass
from functools import cache
from hashlib import sha256
from io import StringIO
from pathlib import Path

import pytest
import yaml
from markdown_it import MarkdownIt
from typer.main import get_command
from typer.testing import CliRunner

from api.binance.calls import CALLS as SPOT_CALLS
from api.binance.futures.calls import CALLS as FUTURES_CALLS
from api.liabilities.verify_proof import verify
from sinks.clickhouse import cookbook
from tapeline.cli import app
from tapeline.compiled import ROOT
from tapeline.config import load_config
from tests.running import ENVIRONMENT, TAPELINE, Running, eventually, output_of

# These come first, as later pages list a dealer market, whose missing venue degrades the status.
FIRST_PAGES = ["README.md", "docs/bots.md", "docs/operations.md", "docs/audit.md"]
OTHER_PAGES = sorted(f"docs/{path.name}" for path in (ROOT / "docs").glob("*.md"))
PAGES = [*dict.fromkeys(FIRST_PAGES + OTHER_PAGES), "tests/engine/scenarios/README.md"]
NOT_RUN = {
    "server": "it starts an exchange, for which the demo stands in",
    "make": "it builds or tests the project",
    "docker": "it needs containers",
    "broker": "it needs a Kafka broker",
    "chain": "it needs a chain",
    "venue": "it needs a desk that has traded",
    "freqtrade": "it needs freqtrade",
    "fault": "it needs a batch that the core fails on",
}
PRINTED_AS = {
    "ACCOUNT": "Account",
    "ROOT": "Root",
    "TAPELINE_ADDRESS": "Account address",
    "TAPELINE_API_KEY": "API key",
    "TAPELINE_PRIVATE_KEY": "Private key",
    "TAPELINE_SECRET": "Secret",
    "TAPELINE_TOKEN": "Token",
}
# These take over signals, lock their process's memory or open ClickHouse, so each gets a process.
APART = ("replay", "wallet", "rebuild")
CLI = get_command(app)


@dataclass
class Block:
    language: str
    marks: dict[str, str]
    text: str
    introduction: str
    output: str | None = None

    @property
    def runs(self):
        is_code = self.language in ("sh", "python", "sql")
        return "file" in self.marks or (is_code and not self.marks)

    @property
    def lines(self):
        return self.text.replace("\\\n", " ").splitlines()


def text_of(page):
    return (ROOT / page).read_text()


@cache
def tokens_of(page):
    return MarkdownIt().enable("table").parse(text_of(page))


def spans_of(page, *kinds):
    return [span for t in tokens_of(page) for span in t.children or () if span.type in kinds]


def blocks_of(page):
    blocks, paragraph = [], ""
    for token in tokens_of(page):
        if token.type == "inline":
            paragraph = token.content
        elif token.info == "text output":
            assert blocks[-1].runs, f"{page} shows the output of a block that is not run"
            blocks[-1].output = token.content
        elif token.type == "fence":
            language, *marks = token.info.split() or ["text"]
            marks = dict(mark.split("=") for mark in marks)
            blocks.append(Block(language, marks, token.content, paragraph))
    return blocks


def anchors_of(page):
    tokens = tokens_of(page)
    titles = [tokens[at + 1].content for at, t in enumerate(tokens) if t.type == "heading_open"]
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


def command_named(words):
    """The CLI's command or group that the first words name, and the other words."""
    command = CLI
    while words and re.fullmatch(r"[a-z][a-z-]*", words[0]) and hasattr(command, "commands"):
        assert words[0] in command.commands, f"there is no command {words[0]}"
        command, words = command.commands[words[0]], words[1:]
    return command, words


def check_make_target(target):
    assert re.search(rf"(?m)^{target}:", text_of("Makefile")), f"there is no make {target}"


class Reader:
    """Follows one page, in the folder that holds the demo's `data`."""

    def __init__(self, demo, monkeypatch):
        self._ports = {
            "8000": str(demo.port),
            "9878": re.search(r"FIX on port (\d+)", demo.output)[1],
        }
        self._monkeypatch = monkeypatch
        self._printed = demo.output
        monkeypatch.chdir(demo.folder.root.parent)
        monkeypatch.syspath_prepend(demo.folder.root.parent)
        for name in "TAPELINE_API_KEY", "TAPELINE_SECRET":
            self._copy(name)

    def follow(self, block):
        if "file" in block.marks:
            Path(block.marks["file"]).write_text(block.text)
            return
        printed = getattr(self, f"_{block.language}")(block)
        loosely = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
        is_as_shown = doctest.OutputChecker().check_output
        assert block.output is None or is_as_shown(block.output, printed, loosely), printed

    def _local(self, text):
        return re.sub(r"(?<=[:=])(8000|9878)\b", lambda port: self._ports[port[0]], text)

    def _copy(self, name):
        *_, value = re.findall(rf"(?m)^ *{PRINTED_AS[name]}  +(\S+) *$", self._printed)
        self._monkeypatch.setenv(name, value)

    def _sh(self, block):
        start = len(self._printed)
        for line in block.lines:
            self._printed += self._line(self._local(line))
        return self._printed[start:]

    def _line(self, line):
        program, *words = shlex.split(os.path.expandvars(line), comments=True)
        if program == "export":
            for word in words:
                self._copy(word.removesuffix("=..."))
            return ""
        if program != "tapeline" or "$(" in line:
            return self._in_a_shell(line)
        if words[0] == "connect":  # Without it, the client would call the usual port.
            assert "--url" in words or words[1] == "fix-dictionary"
        if words[-2] == ">":
            Path(words[-1]).write_text(self._tapeline(words[:-2]))
            return ""
        return self._tapeline(words)

    def _in_a_shell(self, line):
        script = f'tapeline() {{ {shlex.join(TAPELINE)} "$@"; }}\n{line}'
        environment = os.environ | ENVIRONMENT
        return subprocess.check_output(["sh", "-ec", script], env=environment, text=True)

    def _tapeline(self, words):
        def run():
            return CliRunner().invoke(app, words, catch_exceptions=False)

        if words[0] in APART:
            return output_of(*words)
        if words[0] == "status":  # On a busy machine, a flow can be behind for a moment.
            eventually(lambda: run().exit_code == 0)
            return ""
        result = run()
        assert result.exit_code == 0, result.output
        return result.stdout

    def _python(self, block):
        try:
            with redirect_stdout(StringIO()) as printed:
                exec(self._local(block.text), {})
        finally:
            for saved in Path().glob("*.py"):  # The next block is another program.
                sys.modules.pop(saved.stem, None)
        return printed.getvalue()

    def _sql(self, block):
        options = shlex.split(" ".join(re.findall(r"`(--param .*?)`", block.introduction)))
        return self._tapeline(["sql", "--data", "data", *options, "--", block.text])


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    data = tmp_path_factory.mktemp("manual") / "data"
    with Running(data, "--past-days", 0, "--fix-port", 0, command=["demo"]) as running:
        eventually(lambda: "fetch_balance" in running.output)
        for api in "/api/v3", "/fapi/v1":  # History is up, and the built-in traders are at work.
            path = f"{api}/trades?symbol=BTCUSDT"
            eventually(lambda path=path: (got := running.get(path))[0] == 200 and got[1])
        yield running
        assert "Traceback" not in running.output


@pytest.mark.parametrize("page", [p for p in PAGES if any(b.runs for b in blocks_of(p))])
def test_the_examples_run(demo, monkeypatch, page):
    reader = Reader(demo, monkeypatch)
    for block in blocks_of(page):
        if block.runs:
            reader.follow(block)


def parse_shell(block):
    subprocess.run(["sh", "-n"], input=block.text, text=True, check=True)
    for line in block.lines:
        match shlex.split(re.sub(r" (> \S+|&)$", "", line), comments=True):
            case ["tapeline", *words]:
                command, arguments = command_named(words)
                command.make_context("tapeline", arguments)
            case ["make", target, *_]:
                check_make_target(target)


@pytest.mark.parametrize("page", PAGES)
def test_the_other_blocks_parse(tmp_path, page):
    for block in blocks_of(page):
        assert block.marks.keys() <= {"not-run", "run-by", "file"}
        assert block.marks.get("not-run", "server") in NOT_RUN
        if "run-by" in block.marks:
            assert Path(page).name in text_of(block.marks["run-by"])
        elif block.runs:
            continue
        elif block.language == "sh":
            parse_shell(block)
        elif block.language == "python":
            compile(block.text, page, "exec")
        elif block.language == "toml":
            (tmp_path / "tapeline.toml").write_text(block.text)
            load_config(tmp_path / "tapeline.toml")
        else:
            {"json": json.loads, "yaml": yaml.safe_load, "text": str}[block.language](block.text)


@pytest.mark.parametrize("page", PAGES)
def test_the_links_lead_somewhere(page):
    for link in spans_of(page, "link_open", "image"):
        address = link.attrs.get("href") or link.attrs["src"]
        if not address.startswith("https://"):
            name, _, anchor = address.partition("#")
            target = ((ROOT / page).parent / (name or Path(page).name)).resolve()
            assert target.exists(), address
            assert not anchor or anchor in anchors_of(target), address


def test_the_readme_lists_every_page():
    listed = {link.attrs["href"] for link in spans_of("README.md", "link_open")}
    assert set(OTHER_PAGES) <= listed


@pytest.mark.parametrize("page", PAGES)
def test_the_commands_and_paths_in_the_text_exist(page):
    packages = "|".join(path.parent.name for path in ROOT.glob("*/__init__.py"))
    for span in spans_of(page, "code_inline"):
        match span.content.split():
            case ["tapeline", *words] if words != ["--help"]:
                command, rest = command_named(words)
                known = {name for parameter in command.params for name in parameter.opts}
                assert set(re.findall(r"--[a-z-]+", " ".join(rest))) <= known, span.content
            case ["make", target, *_] if target.islower():
                check_make_target(target)
            case [path] if re.fullmatch(rf"({packages}|deploy)/[\w./*-]*", path):
                assert any(ROOT.glob(path)), path


@pytest.mark.parametrize(
    ("page", "calls"),
    [("api", SPOT_CALLS), ("futures-api", FUTURES_CALLS)],
    ids=["spot", "futures"],
)
def test_a_page_lists_exactly_the_supported_calls(page, calls):
    text = text_of(f"docs/{page}.md")
    assert set(re.findall(r"`((?:GET|POST|PUT|DELETE) \S+)`", text)) == {c.route for c in calls}
    for call in calls:
        if call.socket_method:
            weight = f"{call.weight} |" if isinstance(call.weight, int) else ""
            assert f"| `{call.route}` | `{call.socket_method}` | {weight}" in text


def test_the_cookbook_is_made_from_the_recipes():
    assert text_of("docs/cookbook.md") == cookbook.page()


def test_the_manual_is_enough_to_check_a_proof():
    *_, proof, hashed = blocks_of("docs/proof-of-liabilities.md")
    verify(example := json.loads(proof.text))
    part = example["parts"][0]
    hashes = [part["hash"], part["path"][0]["parent"], example["root"]]
    assert [sha256(line.encode()).hexdigest() for line in hashed.lines] == hashes
