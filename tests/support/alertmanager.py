"""A real Alertmanager on loopback, sending to our webhook."""

import json
import subprocess
from contextlib import contextmanager

import httpx

from oncall_memory.embedded.access import free_port
from testkit.alerts import ALERTMANAGER
from testkit.server import wait_until
from testkit.services import require_program


@contextmanager
def run_alertmanager(folder, server_url, secret):
    """Yields a function that gives it one alert, as Prometheus would."""
    program, address = require_program("prometheus-alertmanager"), f"127.0.0.1:{free_port()}"
    receiver = {
        "url": server_url + ALERTMANAGER,
        "http_config": {"authorization": {"credentials": secret}},
    }
    config = {
        "route": {"receiver": "oncall", "group_wait": "1s", "group_interval": "1s"},
        "receivers": [{"name": "oncall", "webhook_configs": [receiver]}],
    }
    (folder / "config.yml").write_text(json.dumps(config))
    flags = [f"--web.listen-address={address}", "--cluster.listen-address="]
    flags += [f"--storage.path={folder}", f"--config.file={folder / 'config.yml'}"]

    def send(alert, **times):
        fired = {name: alert[name] for name in ("labels", "annotations")} | times

        def taken():
            try:
                url = f"http://{address}/api/v2/alerts"
                return httpx.post(url, json=[fired], trust_env=False).is_success
            except httpx.TransportError:
                return False

        wait_until(taken, "Alertmanager takes the alert")

    with subprocess.Popen([program, *flags], stderr=subprocess.DEVNULL) as process:
        try:
            yield send
        finally:
            process.terminate()
