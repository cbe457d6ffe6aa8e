"""An `oncall` for tests that is forked from a process which has done the imports already.

Importing takes most of a command's time, and the tests run hundreds of commands. Each still gets a
process of its own, with the caller's arguments, environment, streams and signals. A test about
the start itself, or about the tree of processes, runs the installed `PROGRAM` instead.
"""

import socket
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

from testkit.services import clean_environment

HERE = Path(__file__).parent


@contextmanager
def forking_oncall():
    """Yield the path of the program. Its first run waits until the imports are done."""
    # Not in pytest's folder, whose path may be too long for a socket.
    with tempfile.TemporaryDirectory() as folder, socket.socket(socket.AF_UNIX) as listener:
        listener.bind(f"{folder}/socket")
        listener.listen()
        program = Path(folder, "oncall")
        program.write_text(f"#!{sys.executable} -IS\n{(HERE / 'client.py').read_text()}")
        program.chmod(0o700)
        command = [sys.executable, "-P", HERE / "server.py", str(listener.fileno())]
        with subprocess.Popen(
            command, stdin=subprocess.PIPE, pass_fds=[listener.fileno()], env=clean_environment()
        ):
            listener.close()
            yield program
