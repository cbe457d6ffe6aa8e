"""Stands in for `oncall`: has the server fork the command, passes signals on, and ends like it."""

import json
import os
import signal
import socket
import sys
from pathlib import Path

with socket.socket(socket.AF_UNIX) as server:
    server.connect(str(Path(__file__).with_name("socket")))
    socket.send_fds(server, [b"!"], [0, 1, 2])
    server.sendall(f"{json.dumps([sys.argv, str(Path.cwd()), dict(os.environ)])}\n".encode())
    replies = server.makefile()
    pid = int(replies.readline())
    for passed_on in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(passed_on, lambda number, _: os.kill(pid, number))
    code = int(replies.readline())

if code < 0:
    if -code != signal.SIGKILL:
        signal.signal(-code, signal.SIG_DFL)
    signal.raise_signal(-code)
sys.exit(code)
