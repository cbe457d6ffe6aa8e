"""The routes that find similar past incidents, and diagnose with and without memory."""

from typing import Annotated

from fastapi import APIRouter, Depends
from pydantic import Field

from oncall_memory.access.models import needs
from oncall_memory.demo.recordings import recorded_comparisons, recording_id
from oncall_memory.demo.sample import sample_presets
from oncall_memory.diagnosis.models import SavedAnalysis, SavedComparison
from oncall_memory.diagnosis.presets import Preset
from oncall_memory.records.models import MAX_ITEMS, FrozenModel, Name, Observation
from oncall_memory.retrieval.models import Recall
from oncall_memory.surfaces.http import SPELLED_RIGHT, ActorDep, AppDep, only_text

router = APIRouter(prefix="/api", tags=["diagnoses"], dependencies=[Depends(only_text)])


class RelevanceMarks(FrozenModel):
    """A user's feedback on which past incidents were relevant to a report."""

    seen: Observation
    relevant: dict[Name, bool] = Field(max_length=MAX_ITEMS, description="By precedent id.")


class SamplePreset(Preset):
    """A demo incident report, with the id of its pre-recorded answers with and without memory."""

    recording: str = Field(description="The id of its recorded comparison, for /api/diagnoses.")


@router.post("/precedents", dependencies=SPELLED_RIGHT)
@needs("viewer")
async def precedents(app: AppDep, seen: Observation) -> Recall:
    """Find past incidents like this report, and rate how well each matches. No model is called."""
    return await app.diagnoses.precedents(seen)


@router.post("/incidents/analyze", dependencies=SPELLED_RIGHT)
@needs("responder")
async def analyze(app: AppDep, seen: Observation) -> SavedAnalysis:
    """Diagnose an incident. A model's failure is in `recommendation.error`, with a `fallback`."""
    return await app.diagnoses.analyze_and_save(seen)


@router.post("/incidents/compare", dependencies=SPELLED_RIGHT)
@needs("responder")
async def compare(app: AppDep, seen: Observation) -> SavedComparison:
    """Diagnose an incident twice with the same model, with and without memory."""
    return await app.diagnoses.compare_and_save(seen)


@router.get("/diagnoses/{id}")
@needs("viewer")
async def saved_diagnosis(
    app: AppDep, id: str
) -> Annotated[SavedAnalysis | SavedComparison, Field(discriminator="kind")]:
    """Get a saved diagnosis, or a saved pair of diagnoses with and without memory, by its id."""
    if app.settings.demo and (recorded := recorded_comparisons().get(id)):
        return recorded
    return await app.diagnoses.load(id)


@router.post("/marks", status_code=204)
@needs("responder")
async def mark_relevance(app: AppDep, marks: RelevanceMarks, actor: ActorDep) -> None:
    """Record which past incidents were relevant to a report, to improve later rankings."""
    await app.feedback.add(marks.seen, marks.relevant, actor=actor)


@router.get("/presets")
@needs("viewer")
async def presets(app: AppDep) -> list[SamplePreset]:
    """List the demo's sample incident reports. Outside the demo the list is empty."""
    found = sample_presets() if app.settings.demo else []
    return [SamplePreset(**dict(one), recording=recording_id(one.name)) for one in found]
