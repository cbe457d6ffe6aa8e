"""The built web app."""

from pathlib import Path

from starlette.exceptions import HTTPException
from starlette.responses import PlainTextResponse, Response
from starlette.staticfiles import StaticFiles
from starlette.types import ASGIApp, Receive, Scope, Send

STATIC = Path(__file__).parents[1] / "static"

_NOT_BUILT = (
    "The web app is not built. In a checkout, run `make demo`, which needs Node 20 or newer.\n"
    "The API and the oncall command work without it.\n"
)


def web_app(folder: Path) -> ASGIApp:
    """Return an ASGI app that serves the built single-page web app from `folder`."""
    files = StaticFiles(directory=folder, check_dir=False)

    async def answer(scope: Scope) -> Response:
        path: str = scope["path"]
        if path.split("/")[1:2] == ["api"] or scope.get("method") not in ("GET", "HEAD"):
            raise HTTPException(404, "There is no such route.")
        if path.startswith("/assets/"):
            response = await files.get_response(files.get_path(scope), scope)
            # Their names hold a hash of their content.
            response.headers["Cache-Control"] = "public, max-age=31536000, immutable"
            return response
        if not (folder / "index.html").is_file():
            return PlainTextResponse(_NOT_BUILT, 503)
        return await files.get_response("index.html", scope)

    async def app(scope: Scope, receive: Receive, send: Send) -> None:
        await (await answer(scope))(scope, receive, send)

    return app
