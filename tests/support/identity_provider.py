"""A real OpenID Connect provider on loopback: Glewlwyd, set up through its own API."""

import sqlite3
import subprocess
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import httpx
from joserfc.jwk import RSAKey

from oncall_memory.embedded.access import free_port
from testkit.server import wait_until
from testkit.services import require_program

SCHEMA = Path("/usr/share/dbconfig-common/data/glewlwyd/install/sqlite3")
PEOPLE = {
    "viewer": "viewer@shop.example",
    "responder": "responder@shop.example",
    "stranger": "stranger@other.example",
}
_CLIENT, _PASSWORD = "oncall", "for-the-tests-only"
_CONFIGURATION = """
port={port}
bind_address="127.0.0.1"
external_url="http://127.0.0.1:{port}"
api_prefix="api"
login_url="login.html"
log_mode="console"
log_level="WARNING"
cookie_secure=0
session_key="PROVIDER_SESSION"
admin_scope="g_admin"
profile_scope="g_profile"
user_module_path="/usr/lib/glewlwyd/user"
client_module_path="/usr/lib/glewlwyd/client"
user_auth_scheme_module_path="/usr/lib/glewlwyd/scheme"
plugin_module_path="/usr/lib/glewlwyd/plugin"
hash_algorithm="SHA512"
database={{ type="sqlite3"; path="{database}"; }};
"""


@dataclass
class Provider:
    url: str
    admin: httpx.Client

    @property
    def env(self):
        return {
            "ONCALL_OIDC_ISSUER": f"{self.url}/api/oidc",
            "ONCALL_OIDC_CLIENT_ID": _CLIENT,
            "ONCALL_OIDC_CLIENT_SECRET": _PASSWORD,
            "ONCALL_OIDC_SCOPES": "openid",
            "ONCALL_OIDC_ALLOWED_DOMAINS": "shop.example",
            "ONCALL_OIDC_ROLES": "responder@shop.example=responder",
        }

    def register(self, site):
        client = {
            "client_id": _CLIENT,
            "confidential": True,
            "password": _PASSWORD,
            "redirect_uri": [f"{site}/auth/callback"],
            "authorization_type": ["code"],
            "token_endpoint_auth_method": ["client_secret_basic"],
            "scope": [],
        }
        self.admin.post("/api/client/", json=client).raise_for_status()

    def approve(self, person, authorization_url):
        """Do what its login page does for a person. Returns where it sends the browser back to."""
        with httpx.Client(base_url=self.url, trust_env=False, timeout=60) as browser:
            login = {"username": person, "password": _PASSWORD}
            browser.post("/api/auth/", json=login).raise_for_status()
            browser.put(f"/api/auth/grant/{_CLIENT}", json={"scope": "openid"}).raise_for_status()
            return browser.get(f"{authorization_url}&g_continue").headers["location"]


@contextmanager
def identity_provider(folder):
    program, port = require_program("glewlwyd"), free_port()
    database, configuration = folder / "provider.db", folder / "provider.conf"
    with closing(sqlite3.connect(database)) as connection:
        connection.executescript(SCHEMA.read_text())
    configuration.write_text(_CONFIGURATION.format(port=port, database=database))
    url = f"http://127.0.0.1:{port}"
    with (
        subprocess.Popen([program, "-c", configuration], stdout=subprocess.DEVNULL) as process,
        httpx.Client(base_url=url, trust_env=False, timeout=60) as admin,
    ):

        def signed_in():
            assert process.poll() is None, "glewlwyd exited"
            with suppress(httpx.TransportError):
                first_login = {"username": "admin", "password": "password"}
                return admin.post("/api/auth/", json=first_login).raise_for_status()

        try:
            wait_until(signed_in, "the provider answers")
            _set_up(admin, url)
            yield Provider(url, admin)
        finally:
            process.kill()


def _set_up(admin, url):
    key = RSAKey.generate_key(2048)
    parameters = {
        "iss": f"{url}/api/oidc",
        "jwt-type": "rsa",
        "jwt-key-size": "256",
        "key": key.as_pem(private=True).decode(),
        "cert": key.as_pem(private=False).decode(),
        "jwks-show": True,
        "access-token-duration": 3600,
        "refresh-token-duration": 3600,
        "code-duration": 600,
        "refresh-token-rolling": False,
        "allow-non-oidc": False,
        **{
            f"auth-type-{kind}-enabled": kind == "code"
            for kind in ("code", "token", "id-token", "none", "password", "client", "refresh")
        },
        "pkce-allowed": True,
        "pkce-required": True,
        "email-claim": "mandatory",
    }
    plugin = {"module": "oidc", "name": "oidc", "display_name": "OIDC", "parameters": parameters}
    admin.post("/api/mod/plugin/", json=plugin).raise_for_status()
    scope = {"name": "openid", "password_required": True, "password_max_age": 0, "scheme": {}}
    admin.put("/api/scope/openid", json=scope).raise_for_status()
    for name, email in PEOPLE.items():
        user = {"username": name, "email": email, "password": _PASSWORD}
        admin.post("/api/user/", json={**user, "scope": ["openid", "g_profile"]}).raise_for_status()
