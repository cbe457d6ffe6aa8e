"""A scripted Slack on loopback: an incoming webhook at /hook, the Web API and Socket Mode."""

import asyncio
import threading
from collections import defaultdict, deque

from aiohttp import web

WORKSPACE, CHANNEL, BOT = "T1", "C1", "UBOT"
PEOPLE = {"U1": "Kim", "U2": "Sam"}
_PAGE = 2  # so that threads are read in pages


class Slack:
    def __init__(self):
        self.messages = []
        self.views = []
        self.threads = defaultdict(list)  # what people said, by thread
        self.refusals = deque()  # statuses, one for each message that is posted
        self.missing_scope = None  # for reading threads
        self.errors = defaultdict(deque)  # by method: what its next calls fail with
        self.acks = {}
        self.socket = None
        self._loop = asyncio.new_event_loop()

    def __enter__(self):
        threading.Thread(target=self._loop.run_forever, daemon=True).start()
        self._run(self._start())
        return self

    def __exit__(self, *exception):
        self._run(self._runner.cleanup())
        self._loop.call_soon_threadsafe(self._loop.stop)

    def push(self, envelope):
        """Send an envelope down the socket."""
        self._run(self.socket.send_json(envelope))

    def _run(self, work):
        return asyncio.run_coroutine_threadsafe(work, self._loop).result(120)

    async def _start(self):
        app = web.Application()
        app.add_routes([web.get("/socket", self._connect), web.route("*", "/{name}", self._call)])
        self._runner = web.AppRunner(app, shutdown_timeout=0.1)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", 0).start()
        self.url = f"http://127.0.0.1:{self._runner.addresses[0][1]}"

    async def _connect(self, request):
        socket = web.WebSocketResponse()
        await socket.prepare(request)
        await socket.send_json({"type": "hello"})
        self.socket = socket
        async for message in socket:
            self.acks[message.json()["envelope_id"]] = message.json()
        return socket

    async def _call(self, request):
        is_json = request.content_type == "application/json" and request.can_read_body
        given = {**request.query, **await (request.json() if is_json else request.post())}
        name = request.match_info["name"]
        if self.errors[name]:
            return web.json_response({"ok": False, "error": self.errors[name].popleft()})
        if name in ("hook", "chat.postMessage"):
            if self.refusals:
                return web.Response(status=self.refusals.popleft(), headers={"Retry-After": "1"})
            self.messages.append(given | {"authorization": request.headers.get("authorization")})
        if name == "hook":
            return web.Response(text="ok")
        return web.json_response({"ok": True, **self._reply(name, given)})

    def _reply(self, name, given):
        match name:
            case "chat.postMessage":
                return {"ts": f"1.{len(self.messages):06}"}
            case "auth.test":
                return {"team_id": WORKSPACE, "user_id": BOT, "bot_id": "B1", "url": self.url}
            case "apps.connections.open":
                return {"url": f"{self.url.replace('http', 'ws')}/socket"}
            case "users.info":
                return {"user": {"real_name": PEOPLE[given["user"]]}}
            case "views.open":
                self.views.append(given["view"])
                return {"view": {"id": f"V{len(self.views)}"}}
            case "views.update":
                self.views[int(given["view_id"][1:]) - 1] = given["view"]
                return {}
            case "conversations.replies" if self.missing_scope:
                return {"ok": False, "error": "missing_scope", "needed": self.missing_scope}
            case "conversations.replies":
                start, said = int(given.get("cursor") or 0), self.threads[given["ts"]]
                cursor = str(start + _PAGE) if start + _PAGE < len(said) else ""
                page = said[start : start + _PAGE]
                return {"messages": page, "response_metadata": {"next_cursor": cursor}}
        return {"ok": False, "error": "unknown_method"}
