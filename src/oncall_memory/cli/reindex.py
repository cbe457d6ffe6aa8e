"""`oncall reindex`."""

from typing import TYPE_CHECKING

from oncall_memory.cli.common import DemoOption, JsonOption, print_json, say, with_app
from oncall_memory.errors import UnavailableError

if TYPE_CHECKING:
    from oncall_memory.runtime import App


def reindex(demo: DemoOption = False, as_json: JsonOption = False) -> None:
    """Rebuild Hindsight's bank from the ledger. Diagnoses go on meanwhile."""

    async def work(app: "App") -> tuple[int, int]:
        lag = await app.indexing.reindex()
        indexed, _ = await app.outbox.expected()
        return indexed, lag.pending

    indexed, pending = with_app(work, demo=demo)
    if as_json:
        print_json({"indexed": indexed, "pending": pending})
    else:
        say(f"Incidents indexed: {indexed:,}.")
    if pending:
        raise UnavailableError(f"Still queued, and found by keyword only: {pending:,}.")
