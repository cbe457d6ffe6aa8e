"""A scripted Slack on loopback: an incoming webhook at /hook, and chat.postMessage."""

import json
import threading
from collections import deque
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class Slack(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.messages = []
        self.refusals = deque()  # statuses, one a request
        self.url = f"http://127.0.0.1:{self.server_port}"
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def __exit__(self, *exception):
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        slack, message = (
            self.server,
            json.loads(self.rfile.read(int(self.headers["content-length"]))),
        )
        status = slack.refusals.popleft() if slack.refusals else 200
        if status == 200:
            slack.messages.append(message | {"authorization": self.headers["authorization"]})
        reply = json.dumps({"ok": True, "ts": f"1.{len(slack.messages):06}"})
        self.send_response(status)
        self.send_header("Retry-After", "1")
        self.end_headers()
        self.wfile.write(b"ok" if self.path == "/hook" else reply.encode())

    def log_message(self, *arguments):
        pass
