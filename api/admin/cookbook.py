"""The auditor's ready-made queries, for the console's SQL page."""

from typing import Any

from fastapi import APIRouter
from msgspec import to_builtins

from api.admin.guard import Auditor
from sinks.clickhouse.cookbook import recipes

router = APIRouter()


@router.get("/cookbook")
async def show_cookbook(_: Auditor) -> dict[str, Any]:
    """Each query's `title`, `about`, `sql` and an `example` of its parameters, by its name."""
    return {name: to_builtins(recipe) for name, recipe in recipes().items()}
