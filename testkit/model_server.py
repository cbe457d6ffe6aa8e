"""A scripted model on loopback that speaks the OpenAI, Groq and Anthropic chat protocols.

    with ModelServer() as server:
        server.queue({"cause": "disk full"}, error(503, "busy"))  # one reply a request
        server.respond(lambda request: {"cause": request.text[:20]})  # once the queue is empty
        gateway = make_gateway(server.settings())  # or a subprocess with env=server.env()

A reply is a dict or pydantic model (sent as JSON), a string (sent as it is), a `Completion`, a
`Response`, or a function from the `Request` to one of those. With no script, the server answers
with the plainest value that fits the request's schema.
"""

import json
import socket
import threading
from collections import deque
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from pydantic import BaseModel

from oncall_memory.llm.factory import DEFAULT_URLS
from oncall_memory.settings import Settings

_PATHS = ("/v1/chat/completions", "/openai/v1/chat/completions", "/v1/messages")


@dataclass(frozen=True)
class Request:
    path: str
    headers: dict  # names in lower case
    body: dict
    query: str = ""

    @property
    def instructions(self):
        return _plain(self.body.get("system", "")) or self._said_by("system", "developer")

    @property
    def text(self):
        return self._said_by("user")

    @property
    def schema(self):
        if "response_format" in self.body:
            return self.body["response_format"].get("json_schema", {}).get("schema")
        if self.body.get("tools"):
            return self.body["tools"][0].get("input_schema")
        return self.body.get("output_config", {}).get("format", {}).get("schema")

    def _said_by(self, *roles):
        messages = self.body.get("messages", [])
        return "\n".join(_plain(each["content"]) for each in messages if each["role"] in roles)


@dataclass(frozen=True)
class Completion:
    """A successful call. Token counts default to a quarter of the characters."""

    content: str | None
    finish_reason: str = "stop"
    input_tokens: int | None = None
    output_tokens: int | None = None
    cached_tokens: int = 0
    delay: float = 0.0


@dataclass(frozen=True)
class Response:
    """Any HTTP response. Status 0 closes the connection without one."""

    status: int
    body: dict | list | str = ""
    headers: dict = field(default_factory=dict)
    delay: float = 0.0


HANG = Response(0, delay=3600)
DROP = Response(0)


def error(status, message="scripted failure", *, retry_after=None, **fields):
    """An error body as the providers send it; `fields` are such as `code` and `type`."""
    headers = {} if retry_after is None else {"retry-after": str(retry_after)}
    return Response(status, {"error": {"message": message, **fields}}, headers)


def daily_quota(retry_after=600):
    message = "Rate limit reached on tokens per day (TPD): Limit 200000, Used 199500, Requested 900"
    return error(429, message, code="rate_limit_exceeded", retry_after=retry_after)


def too_large():
    message = "Request too large on tokens per minute (TPM): Limit 8000, Requested 8800"
    return error(413, message, code="rate_limit_exceeded")


def fitting(schema, root=None):
    """The plainest value that a JSON schema allows."""
    root = root or schema
    if "$ref" in schema:
        return fitting(root["$defs"][schema["$ref"].rpartition("/")[2]], root)
    if "const" in schema:
        return schema["const"]
    if "enum" in schema:
        return schema["enum"][0]
    if "anyOf" in schema:
        return fitting(schema["anyOf"][0], root)
    if schema.get("type") == "object":
        return {name: fitting(part, root) for name, part in schema.get("properties", {}).items()}
    plain = {"string": "scripted", "array": [], "integer": 0, "number": 0, "boolean": False}
    return plain.get(schema.get("type"))


class ModelServer:
    def __init__(self, respond=None, *, delay=0.0):
        self.requests = []
        self.delay = delay  # seconds before every reply
        self.most_at_once = 0
        self.loaded = {}  # model -> context, for Ollama's /api/ps
        self._at_once = 0
        self._queue = deque()
        self._default = respond or (lambda request: fitting(request.schema or {"type": "object"}))
        self._lock = threading.Lock()
        self._closing = threading.Event()
        self._http = _Server(self)
        self.origin = f"http://127.0.0.1:{self._http.server_port}"
        self.url = f"{self.origin}/v1"
        threading.Thread(target=self._http.serve_forever, args=(0.01,), daemon=True).start()

    def queue(self, *replies):
        self._queue.extend(replies)

    def respond(self, reply):
        """Set the reply to every request that finds the queue empty."""
        self._default = reply

    def settings(self, model="openai-compatible:scripted", **others):
        url = self.origin if model.startswith("groq:") else self.url
        ours = {"model": model, "model_base_url": url, "model_api_key": "scripted-key"}
        return Settings(**ours | others)

    def env(self, model="openai-compatible:scripted"):
        return {
            "ONCALL_MODEL": model,
            "ONCALL_MODEL_BASE_URL": self.settings(model).model_base_url,
            "ONCALL_MODEL_API_KEY": "scripted-key",
        }

    def close(self):
        self._closing.set()
        self._http.shutdown()
        self._http.server_close()
        for connection in list(self._http.connections):
            with suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.close()

    def _answer(self, request):
        with self._lock:
            self.requests.append(request)
            if request.path not in _PATHS:
                return error(404, f"no route {request.path}")
            reply = self._queue.popleft() if self._queue else self._default
            self._at_once += 1
            self.most_at_once = max(self.most_at_once, self._at_once)
        try:
            response = _as_response(reply(request) if callable(reply) else reply, request)
            self._closing.wait(self.delay + response.delay)
            return response
        finally:
            with self._lock:
                self._at_once -= 1


def _plain(content):
    if isinstance(content, list):
        return "".join(part.get("text", "") for part in content)
    return content or ""


def _as_response(reply, request):
    if isinstance(reply, Response):
        return reply
    if isinstance(reply, BaseModel):
        reply = reply.model_dump_json()
    if not isinstance(reply, Completion):
        reply = Completion(reply if isinstance(reply, str) else json.dumps(reply))
    read, written = reply.input_tokens, reply.output_tokens
    read = len(request.instructions + request.text) // 4 if read is None else read
    written = len(reply.content or "") // 4 if written is None else written
    wrap = _anthropic_body if request.path.endswith("/messages") else _openai_body
    body = {"id": "scripted", "model": request.body.get("model"), **wrap(reply, read, written)}
    return Response(200, body, delay=reply.delay)


def _openai_body(reply, read, written):
    message = {"role": "assistant", "content": reply.content}
    return {
        "object": "chat.completion",
        "created": 1,
        "choices": [{"index": 0, "message": message, "finish_reason": reply.finish_reason}],
        "usage": {
            "prompt_tokens": read,
            "completion_tokens": written,
            "total_tokens": read + written,
            "prompt_tokens_details": {"cached_tokens": reply.cached_tokens},
        },
    }


def _anthropic_body(reply, read, written):
    reasons = {"stop": "end_turn", "length": "max_tokens", "content_filter": "refusal"}
    return {
        "type": "message",
        "role": "assistant",
        "content": [{"type": "text", "text": reply.content}] if reply.content else [],
        "stop_reason": reasons[reply.finish_reason],
        "usage": {"input_tokens": read, "output_tokens": written},
    }


class _Server(ThreadingHTTPServer):
    request_queue_size = 256

    def __init__(self, script):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.script = script
        self.connections = set()


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    wbufsize = -1  # headers and body leave in one packet

    def handle(self):
        self.server.connections.add(self.connection)
        with suppress(ConnectionError):  # a client that gave up
            super().handle()

    def finish(self):
        self.server.connections.discard(self.connection)
        with suppress(ConnectionError):
            super().finish()

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["content-length"])))
        headers = {name.lower(): value for name, value in self.headers.items()}
        path, _, query = self.path.partition("?")
        self._send(self.server.script._answer(Request(path, headers, body, query)))

    def do_GET(self):
        loaded = self.server.script.loaded.items()
        models = [{"name": name, "context_length": context} for name, context in loaded]
        self._send(Response(200, {"models": models}) if self.path == "/api/ps" else error(404))

    def _send(self, response):
        if not response.status:
            self.close_connection = True
            return
        is_text = isinstance(response.body, str)
        payload = (response.body if is_text else json.dumps(response.body)).encode()
        self.send_response(response.status)
        content_type = "text/html" if is_text else "application/json"
        usual = {"content-type": content_type, "content-length": len(payload)}
        for name, value in (usual | response.headers).items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(payload)

    def log_message(self, *arguments):
        pass


@pytest.fixture
def model_server():
    with ModelServer() as server:
        yield server


@pytest.fixture(scope="session", autouse=True)
def no_real_provider():
    """A gateway that is given no URL gets a port of our own, which refuses every connection."""
    with socket.socket() as unused, pytest.MonkeyPatch.context() as patch:
        unused.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{unused.getsockname()[1]}"
        for provider in DEFAULT_URLS:
            patch.setitem(DEFAULT_URLS, provider, url)
        yield url


def batch_reply(line, respond):
    """The line of a provider's batch output that answers this line of its input."""
    content = json.dumps(respond(Request(line["url"], {}, line["body"])))
    choice = {"message": {"role": "assistant", "content": content}, "finish_reason": "stop"}
    response = {"status_code": 200, "body": {"choices": [choice]}}
    return {"custom_id": line["custom_id"], "response": response, "error": None}


def batch_error(line, status=None, message="scripted failure"):
    """The line for a request that was refused or, with no status, that expired."""
    if status is None:
        failed = {"response": None, "error": {"code": "batch_expired", "message": message}}
    else:
        failed = {"response": {"status_code": status, "body": {"error": {"message": message}}}}
    return {"custom_id": line["custom_id"], **failed}
