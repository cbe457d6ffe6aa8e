"""The one job engine: DBOS, on the ledger's Postgres.

A new kind of job is a `JobQueue`, written to in the transaction that makes the work, and a
`Consumer` of it in `runtime/background`. `JobQueue` and `consuming` do not load DBOS until needed.
"""

from typing import TYPE_CHECKING

from oncall_memory.lazy import import_on_first_use

if TYPE_CHECKING:
    from oncall_memory.jobs.consumers import Consumer, Job, RetryLater, consuming
    from oncall_memory.jobs.engine import open_jobs
    from oncall_memory.jobs.queues import JobQueue
    from oncall_memory.jobs.workers import WorkerPool, watching, working
else:
    __getattr__ = import_on_first_use(__name__)

__all__ = [
    "Consumer",
    "Job",
    "JobQueue",
    "RetryLater",
    "WorkerPool",
    "consuming",
    "open_jobs",
    "watching",
    "working",
]
