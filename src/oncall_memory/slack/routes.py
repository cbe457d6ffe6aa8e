"""The route at which Slack calls an app that does not use Socket Mode."""

from fastapi import APIRouter, Request, Response
from starlette.exceptions import HTTPException

router = APIRouter()


@router.post("/api/webhooks/slack", include_in_schema=False)
async def slack(request: Request) -> Response:
    """Events, commands and buttons, for an app that does not use Socket Mode."""
    if request.app.state.slack is None:
        raise HTTPException(404, "Set ONCALL_SLACK_SIGNING_SECRET to take calls from Slack.")
    response: Response = await request.app.state.slack.handle(request)
    return response
