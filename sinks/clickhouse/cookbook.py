"""The auditor's ready-made queries. Run as a module, this prints docs/cookbook.md."""

from importlib.resources import files
from shlex import join

from msgspec import Struct, toml

_INTRODUCTION = """# Cookbook

These are ready-made queries on the [SQL tables](sql.md), each tested against known answers. Run one
with `tapeline sql`, or pick it on the [console's](console.md#auditing) SQL page. A `{name:Type}`
takes its value from `--param name=VALUE`, or from `parameters` in clickhouse-connect.
"""


class Recipe(Struct, frozen=True, forbid_unknown_fields=True):
    title: str
    about: str
    sql: str
    example: dict[str, str] = {}  # A value for each parameter.


def recipes() -> dict[str, Recipe]:
    text = (files("sinks.clickhouse") / "cookbook.toml").read_bytes()
    return toml.decode(text, type=dict[str, Recipe])


def page() -> str:
    return "\n".join([_INTRODUCTION, *map(_section, recipes().values())])


def _section(recipe: Recipe) -> str:
    options = join(word for pair in recipe.example.items() for word in ("--param", "=".join(pair)))
    example = f"\nFor example, `{options}`." if options else ""
    return f"## {recipe.title}\n\n{recipe.about}{example}\n\n```sql\n{recipe.sql}\n```\n"


if __name__ == "__main__":
    print(page(), end="")
