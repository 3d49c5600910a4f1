"""The migrations that make ClickHouse's tables and views."""

import re
from importlib.resources import files


def migrations() -> dict[str, list[str]]:
    """Each file's statements, in the order that they are run."""
    scripts = sorted((files("sinks.clickhouse") / "migrations").iterdir(), key=lambda f: f.name)
    return {script.name: _with_columns(script.read_text()).split(";\n")[:-1] for script in scripts}


def views() -> dict[str, str]:
    """The statement that last defined each view."""
    return {
        found[1]: statement
        for statements in migrations().values()
        for statement in statements
        if (found := re.search(r"CREATE (?:OR REPLACE VIEW|VIEW IF NOT EXISTS) (\w+)", statement))
    }


def _with_columns(script: str) -> str:
    """In a view, `{columns of TABLE}` stands for those that the same file gives that table."""
    columns = dict(re.findall(r"TABLE IF NOT EXISTS (\w+) \((.*?),?\n(?: +INDEX|\))", script, re.S))
    return re.sub(r"\{columns of (\w+)\}", lambda found: columns[found[1]].strip(), script)
