"""What routers depend on."""

from typing import Annotated
from urllib.parse import unquote

from fastapi import Depends, Path, Request

from oncall_memory.runtime.app import App


async def get_app(request: Request) -> App:
    app: App = request.app.state.oncall
    return app


async def _incident_id(id: Annotated[str, Path(description="Percent-encoded.")]) -> str:
    """The guards leave this part of the path encoded, so that an id may hold slashes."""
    return unquote(id)


AppDep = Annotated[App, Depends(get_app)]
IncidentId = Annotated[str, Depends(_incident_id)]
