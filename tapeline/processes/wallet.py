"""The wallet worker's process. It has nothing to save, so SIGTERM simply ends it."""

from functools import partial

import uvloop

from flows.wallet import ChainWorker, run_workers
from tapeline.custody.chains import node_for
from tapeline.custody.signing import signer_of
from tapeline.errors import UserError
from tapeline.plan import Plan
from tapeline.processes.worker import run_worker


def run_wallet(plan: Plan) -> None:
    if not plan.config.chains:
        raise UserError("the wallet worker needs [chains] in the file that --config names")
    signer = signer_of(plan)
    workers = {
        name: ChainWorker(name, settings, node_for(name, settings), signer, is_sandbox=plan.sandbox)
        for name, settings in plan.config.chains.items()
    }
    work = partial(run_workers, workers=workers)
    uvloop.run(run_worker(plan, plan.folder.wallet_checkpoint, work))
