"""A real git repository, and loopback stand-ins for a git host, Confluence, Jira and GitHub."""

import base64
import json
import os
import re
import subprocess
import threading
from collections import deque
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlencode, urlsplit

TOKEN, VARIABLE, USER = "sesame-4-the-stand-in", "ONCALL_CONNECTOR_TOKEN", "kim@example.com"


def postmortem(title, day, cause, more=""):
    return (
        f"# {title}\n\nDate: {day}\n\n## Summary\n\n{title}, and customers noticed.\n\n"
        f"## Root cause\n\n{cause}\n{more}"
    )


class Repository:
    def __init__(self, folder):
        self.folder = folder
        folder.mkdir()
        self.git("init", "--initial-branch=main")
        self.git("config", "uploadpack.allowFilter", "true")

    def git(self, *arguments):
        author = ["-c", "user.name=Test", "-c", "user.email=test@example.com"]
        subprocess.run(
            ["git", *author, *arguments], cwd=self.folder, check=True, capture_output=True
        )

    def commit(self, files):
        """Write each file, or delete it if its text is None."""
        for name, text in files.items():
            path = self.folder / name
            path.parent.mkdir(parents=True, exist_ok=True)
            if text is None:
                path.unlink()
            else:
                path.write_bytes(text.encode() if isinstance(text, str) else text)
        self.git("add", "--all")
        self.git("commit", "--message=Change")


class Site:
    """Checks the token, notes each request, and leaves the answer to `answer`."""

    def __init__(self):
        self.token = TOKEN
        self.requests = []  # the path, the query and the Authorization header of each
        self.refusals = deque()  # a status and headers for each of the next requests, or None
        self.after_request = lambda path, query: None
        self.next_host = None  # that its `next` links name
        site = self

        class Handler(BaseHTTPRequestHandler):
            def do_GET(self):
                status, headers, body = site._serve(self)
                body = body if isinstance(body, bytes) else json.dumps(body).encode()
                self.send_response(status)
                for name, value in (headers | {"Content-Length": len(body)}).items():
                    self.send_header(name, str(value))
                self.end_headers()
                self.wfile.write(body)

            do_POST = do_GET

            def log_message(self, *_):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self._server.server_port}"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=[0.02], daemon=True).start()
        return self

    def __exit__(self, *exception):
        self._server.shutdown()
        self._server.server_close()

    def _serve(self, request):
        address, header = urlsplit(request.path), request.headers.get("Authorization", "")
        path, query = address.path, dict(parse_qsl(address.query))
        self.requests.append((path, query, header))
        if self.refusals and (refusal := self.refusals.popleft()):
            return *refusal, {}
        scheme, _, secret = header.partition(" ")
        if scheme == "Basic":
            secret = base64.b64decode(secret).decode().partition(":")[2]
        if secret != self.token:
            return self.refuse(path)
        answer = self.answer(path, query, request)
        self.after_request(path, query)
        return answer

    def refuse(self, path):
        return 401, {"WWW-Authenticate": "Basic"}, {}

    def answer(self, path, query, request):
        return 404, {}, {}


class GitHost(Site):
    """Serves the repositories in a folder through git's own HTTP backend."""

    def __init__(self, root):
        super().__init__()
        self._root = root

    def answer(self, path, query, request):
        variables = {
            "PATH": os.environ["PATH"],
            "GIT_PROJECT_ROOT": str(self._root),
            "GIT_HTTP_EXPORT_ALL": "1",
            "GIT_PROTOCOL": request.headers.get("Git-Protocol", ""),
            "PATH_INFO": path,
            "QUERY_STRING": urlencode(query),
            "REQUEST_METHOD": request.command,
            "CONTENT_TYPE": request.headers.get("Content-Type", ""),
            "HTTP_CONTENT_ENCODING": request.headers.get("Content-Encoding", ""),
        }
        sent = request.rfile.read(int(request.headers.get("Content-Length", 0)))
        done = subprocess.run(["git", "http-backend"], env=variables, input=sent, stdout=-1)
        head, _, body = done.stdout.partition(b"\r\n\r\n")
        headers = dict(line.split(": ", 1) for line in head.decode().splitlines())
        return int(headers.pop("Status", "200")[:3]), headers, body


def _page_of(things, start, size):
    """Return a page, and where the next starts if there is one."""
    end = int(start) + int(size)
    return things[int(start) : end], end if end < len(things) else None


class Confluence(Site):
    def __init__(self):
        super().__init__()
        self.pages = {}
        self.page_size = 2
        self.bodies_sent = 0

    def write(self, id, title, body, parent=None):
        version = self.pages.get(str(id), {"version": 0})["version"] + 1
        self.pages[str(id)] = {"title": title, "body": body, "version": version, "parent": parent}

    def answer(self, path, query, request):
        route = path.removeprefix("/wiki/api/v2")
        if route == "/spaces":
            return 200, {}, {"results": [{"id": "7"}] if query["keys"] == "OPS" else []}
        below = re.fullmatch(r"/pages/(\d+)/descendants", route)
        if below and below[1] in self.pages:
            ids = self._below(below[1])
        elif route == "/spaces/7/pages":
            assert query["sort"] == "id"
            ids = sorted(self.pages, key=int)
        elif route == "/pages":
            ids = [id for id in query["id"].split(",") if id in self.pages]
        else:
            return 404, {}, {}
        size = min(self.page_size, int(query["limit"]))
        ids, end = _page_of(ids, query.get("cursor", 0), size)
        results = [{"id": id, "type": "page"} if below else self._shown(id, query) for id in ids]
        link = f"{self.next_host or ''}{path}?{urlencode(query | {'cursor': end})}"
        return 200, {}, {"results": results, "_links": {"next": link} if end else {}}

    def _below(self, parent):
        children = [id for id, page in self.pages.items() if str(page["parent"]) == parent]
        return [id for child in children for id in (child, *self._below(child))]

    def _shown(self, id, query):
        page, with_body = self.pages[id], query.get("body-format") == "storage"
        self.bodies_sent += with_body
        return {
            "id": id,
            "title": page["title"],
            "version": {"number": page["version"]},
            "body": {"storage": {"value": page["body"]}} if with_body else {},
            "_links": {"webui": f"/spaces/OPS/pages/{id}"},
        }


def _paragraph(text):
    content = [{"type": "paragraph", "content": [{"type": "text", "text": text}]}]
    return {"type": "doc", "version": 1, "content": content}


class Jira(Site):
    def __init__(self):
        super().__init__()
        self.issues = {}

    def write(self, id, key, summary, *, resolution="Done", comments=(), incident=True):
        """A comment is its text, with the group that alone may read it or None."""
        edits = self.issues.get(str(id), {"edits": 0})["edits"] + 1
        category = {"key": "done" if resolution else "new"}
        fields = {
            "summary": summary,
            "description": _paragraph(f"{summary}, and customers noticed."),
            "status": {"name": "Closed" if resolution else "To Do", "statusCategory": category},
            "resolution": resolution and {"name": resolution},
            "created": f"2025-03-{int(id):02}T10:00:00.000+0100",
            "updated": f"2025-04-01T10:00:{edits:02}.000+0100",
        }
        said = [{"body": _paragraph(text), "visibility": group} for text, group in comments]
        about = {"key": key, "edits": edits, "incident": incident}
        self.issues[str(id)] = about | {"fields": fields, "comments": said}

    def refuse(self, path):
        """A search by a stranger finds nothing, and is no error."""
        return (200, {}, {"issues": []}) if path.endswith("/jql") else super().refuse(path)

    def answer(self, path, query, request):
        route = path.removeprefix("/rest/api/3")
        if route == "/myself":
            return 200, {}, {}
        if route == "/search/jql":
            if query["jql"] != "project = OPS ORDER BY created ASC":
                return 400, {}, {"errorMessages": ["Field 'projekt' does not exist."]}
            ids = [id for id, issue in self.issues.items() if issue["incident"]]
            ids, end = _page_of(ids, query.get("nextPageToken", 0), 2)
            more = {"nextPageToken": str(end)} if end else {"isLast": True}
            return 200, {}, {"issues": [self._shown(id, query) for id in ids], **more}
        name, comments = re.fullmatch(r"/issue/([^/]+)(/comment)?", route).groups()
        id = next((id for id, one in self.issues.items() if name in (id, one["key"])), None)
        if id and comments:
            return 200, {}, self._comments(id, query["startAt"])
        return (200, {}, self._shown(id, query)) if id else (404, {}, {})

    def _comments(self, id, start):
        comments = self.issues[id]["comments"]
        return {"comments": _page_of(comments, start, 2)[0], "total": len(comments)}

    def _shown(self, id, query):
        fields = self.issues[id]["fields"] | {"comment": self._comments(id, 0)}
        asked = {name: fields.get(name) for name in query["fields"].split(",")}
        return {"id": id, "key": self.issues[id]["key"], "fields": asked}


class GitHub(Site):
    def __init__(self):
        super().__init__()
        self.issues = {}
        self.comments = {}

    def write(self, number, title, *, label="incident", comments=(), **fields):
        edits = self.issues.get(number, {"edits": 0})["edits"] + 1
        self.comments[number] = [{"body": text} for text in comments]
        self.issues[number] = {
            "number": number,
            "title": title,
            "body": f"{title}, and customers noticed.",
            "state": "closed",
            "labels": [{"name": label}],
            "comments": len(comments),
            "html_url": f"{self.url}/shop/ops/issues/{number}",
            "created_at": f"2025-03-{number:02}T10:00:00Z",
            "updated_at": f"2025-04-01T10:00:{edits:02}Z",
            "edits": edits,
        } | fields

    def answer(self, path, query, request):
        route = re.fullmatch(r"/api/v3/repos/shop/ops/issues(?:/(\d+)(/comments)?)?", path)
        if not route or (route[1] and int(route[1]) not in self.issues):
            return 404, {}, {}
        if route[1] and not route[2]:
            return 200, {}, self.issues[int(route[1])]
        if route[1]:
            things = self.comments[int(route[1])]
        else:
            assert (query["state"], query["sort"]) == ("all", "created")
            things = [i for i in self.issues.values() if {"name": query["labels"]} in i["labels"]]
        things, end = _page_of(things, query.get("after", 0), 2)
        link = f"{self.next_host or self.url}{path}?{urlencode(query | {'after': end})}"
        return 200, {"Link": f'<{link}>; rel="next"'} if end else {}, things
