"""Whether a job has to run."""

import hashlib
import json
from enum import Enum

from rlscope.bench import environments
from rlscope.bench.jobs import Job
from rlscope.bench.ledger import Ledger


class Status(Enum):
    UNFINISHED = "unfinished"
    FINISHED = "finished"
    CHANGED = "finished with other settings"


def ledger_of(job: Job) -> Ledger:
    return Ledger(job.logfile, job.outputs)


def workload_of(job: Job) -> tuple[str, ...]:
    """The command without the job's own directory: repetitions share it, and results can be moved."""
    own = str(job.directory.absolute())
    return tuple(
        "{directory}" + word[len(own) :] if f"{word}/".startswith(f"{own}/") else word for word in job.command
    )


def _digest(settings: object) -> str:
    """A digest, because a command line or a variable may hold a secret. The checkout may be moved."""
    root = json.dumps(f"{environments.root()}/").strip('"')
    text = json.dumps(settings, sort_keys=True).replace(root, "{environments}/")
    return hashlib.sha256(text.encode()).hexdigest()


def settings_of(job: Job) -> str:
    return _digest([workload_of(job), job.variables])


def shared_settings_of(job: Job) -> str:
    """What the repetitions of one cell have in common."""
    return _digest([workload_of(job), dict(job.environment)])


def status_of(job: Job) -> Status:
    ledger = ledger_of(job)
    record = ledger.record()
    if not record or not ledger.is_settled() or (job.product and not (job.directory / job.product).exists()):
        return Status.UNFINISHED
    return Status.FINISHED if record.settings in (None, settings_of(job)) else Status.CHANGED
