"""The route at which Slack calls an app that does not use Socket Mode."""

from contextlib import suppress

from fastapi import APIRouter, Request, Response
from starlette.exceptions import HTTPException

from oncall_memory.surfaces.http import AppDep

router = APIRouter()


@router.post("/api/webhooks/slack", include_in_schema=False)
async def slack(app: AppDep, request: Request) -> Response:
    """Receive Slack's events, commands and button clicks, after verifying their signature."""
    if not (secret := app.settings.slack_signing_secret):
        raise HTTPException(404, "Set ONCALL_SLACK_SIGNING_SECRET to take calls from Slack.")
    from slack_sdk.signature import SignatureVerifier

    # Before Bolt, which parses a stranger's body first and fails on one that is malformed.
    verifier = SignatureVerifier(secret.get_secret_value().strip())
    with suppress(ValueError, TypeError):
        if verifier.is_valid_request(await request.body(), dict(request.headers)):
            response: Response = await request.app.state.slack.handle(request)
            return response
    raise HTTPException(401, "This needs Slack's signature, at most five minutes old.")
