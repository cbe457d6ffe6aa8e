"""The reports of trials. Starting one runs the user's code, so only the command line can."""

from fastapi import APIRouter

from oncall_memory.api.deps import AppDep
from oncall_memory.errors import NotFoundError
from oncall_memory.evaluation.trials import TrialReport, known_reports
from oncall_memory.incidents import FrozenModel

router = APIRouter(prefix="/api/trials", tags=["trials"])


class TrialList(FrozenModel):
    items: list[TrialReport]


@router.get("")
def list_trials(app: AppDep) -> TrialList:
    """Those that were run with this server's home, the newest first."""
    return TrialList(items=known_reports(app.settings.home))


@router.get("/{id}")
def trial_report(app: AppDep, id: str) -> TrialReport:
    for report in known_reports(app.settings.home):
        if report.run_id == id:
            return report
    raise NotFoundError("There is no such trial. Its folder may have been moved.")
