"""A real nginx on loopback, as a reverse proxy in front of our server."""

import socket
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

import httpx

from oncall_memory.embedded.access import free_port
from testkit.server import wait_until
from testkit.services import require_program

_CONFIGURATION = """
daemon off;
master_process off;
pid {folder}/pid;
events {{}}
http {{
    access_log off;
    {temporary}
    server {{
        listen 127.0.0.1:{port};
        location / {{ proxy_pass {upstream}; {directives} }}
    }}
}}
"""
_TEMPORARY = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")


@contextmanager
def behind_nginx(upstream, directives=""):
    """Yield a client whose requests reach `upstream` through nginx."""
    program, port = require_program("nginx"), free_port()
    with tempfile.TemporaryDirectory() as folder:
        temporary = " ".join(f"{name}_temp_path {folder}/{name};" for name in _TEMPORARY)
        configuration = Path(folder, "nginx.conf")
        configuration.write_text(
            _CONFIGURATION.format(
                folder=folder,
                temporary=temporary,
                port=port,
                upstream=upstream,
                directives=directives,
            )
        )

        def listens():
            assert process.poll() is None, "nginx exited"
            with socket.socket() as probe:
                return probe.connect_ex(("127.0.0.1", port)) == 0

        with (
            subprocess.Popen([program, "-e", "stderr", "-c", configuration]) as process,
            httpx.Client(
                base_url=f"http://127.0.0.1:{port}", trust_env=False, timeout=120
            ) as client,
        ):
            try:
                wait_until(listens, "nginx listens")
                yield client
            finally:
                process.kill()
