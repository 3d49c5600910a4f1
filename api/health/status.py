"""The answer to `GET /admin/v1/status`: the whole exchange at a glance."""

from collections.abc import Iterator
from typing import Literal

from msgspec.structs import asdict
from pydantic import BaseModel

from api.admin.futures import ShownFund
from api.health.peers import Peers
from api.health.pipeline import ShownStage
from monitoring.wallet import ChainHealth


class ShownProcess(BaseModel):
    address: str
    role: str | None  # Null until it has answered.
    state: Literal["active", "standby", "unready", "silent"]
    batch: int


class ShownChain(BaseModel):
    name: str
    problem: str
    head_height: int
    lag_blocks: int


class Findings(BaseModel):
    stages: list[ShownStage]
    processes: list[ShownProcess]  # Empty for an embedded exchange.
    sockets: int
    reconciliation: str
    withdrawals_paused: bool
    open_alerts: dict[str, int]
    stale_indexes: list[str]  # A market that has never had an index has yet to open.
    open_liquidations: int
    funds: list[ShownFund]
    chains: list[ShownChain]


class Status(Findings):
    state: Literal["ok", "degraded", "down"]
    problems: list[str]


def judged(findings: Findings, why_down: str) -> Status:
    problems = list(_problems(findings, why_down))
    is_down = any(stage.state == "down" for stage in findings.stages)
    return Status(
        state="down" if is_down else "degraded" if problems else "ok",
        problems=problems,
        **dict(findings),
    )


def shown_processes(peers: Peers) -> list[ShownProcess]:
    return [
        ShownProcess(
            address=address,
            role=heard.role if heard else None,
            state=heard.state if heard and address not in peers.silent else "silent",
            batch=heard.batch if heard else 0,
        )
        for address, heard in peers.last_heard.items()
    ]


def shown_chains(chains: dict[str, ChainHealth]) -> list[ShownChain]:
    return [ShownChain(name=name, **asdict(health)) for name, health in chains.items()]


def _problems(findings: Findings, why_down: str) -> Iterator[str]:
    for stage in findings.stages:
        if stage.state == "down":
            yield f"orders are not being taken: {why_down}"
        elif stage.state == "behind":
            yield f"{stage.name} is {stage.lag_seconds:.0f} s behind"
    for process in findings.processes:
        if process.state in ("unready", "silent"):
            yield f"{process.address} is {process.state}"
    if findings.reconciliation in ("differs", "incomplete"):
        yield f"the last reconciliation's outcome is: {findings.reconciliation}"
    if findings.withdrawals_paused:
        yield "withdrawals are paused"
    for symbol in findings.stale_indexes:
        yield f"the index of {symbol} is stale"
    for chain in findings.chains:
        if chain.problem:
            yield f"chain {chain.name}: {chain.problem}"
    for fund in findings.funds:
        if float(fund.bad_debt):
            yield f"there is bad debt of {fund.bad_debt} {fund.asset}"
