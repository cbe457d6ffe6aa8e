"""OpenID Connect, against a real provider."""

from urllib.parse import parse_qs, urlsplit

import pytest
from authlib.integrations.starlette_client import StarletteOAuth2App
from sqlalchemy import text

from oncall_memory.access.sign_in import author_name, role_of
from oncall_memory.errors import InputError
from oncall_memory.settings import Settings, load_settings
from tests.support.api import POOL, open_api
from tests.support.identity_provider import identity_provider

SITE = "https://oncall.shop.example"
GOOGLE = {"iss": "https://accounts.google.com", "email": "kim@shop.example", "email_verified": True}
ENTRA = {"iss": "https://login.microsoftonline.com/tenant/v2.0", "email": "kim@shop.example"}


@pytest.fixture(scope="module")
def provider(tmp_path_factory):
    with identity_provider(tmp_path_factory.mktemp("provider")) as provider:
        provider.register(SITE)
        yield provider


@pytest.fixture
async def browser(provider, ledger_settings, monkeypatch):
    for name, value in provider.env.items():
        monkeypatch.setenv(name, value)
    async with open_api(public_url=SITE) as api:
        api.base_url = SITE
        yield api


async def sign_in(browser, provider, person, onward="/history"):
    """The callback's address and its response."""
    start = (await browser.get("/auth/login", params={"next": onward})).headers["location"]
    assert parse_qs(urlsplit(start).query)["code_challenge_method"] == ["S256"]
    callback = provider.approve(person, start)
    return callback, await browser.get(callback)


async def test_a_person_signs_in_works_under_their_name_and_signs_out(browser, provider):
    assert await browser.read("/api/me") == {"caller": None, "sign_in": True}
    callback, arrived = await sign_in(browser, provider, "responder")
    assert arrived.headers["location"] == f"{SITE}/history"
    cookie = next(c for c in arrived.headers.get_list("set-cookie") if "oncall_session" in c)
    assert {"httponly", "secure", "samesite=lax"} <= set(cookie.lower().split("; "))

    sibling = {"Origin": f"{SITE}:8443", "Sec-Fetch-Site": "same-site"}
    for headers in ({}, {"Origin": "https://other.example"}, sibling):
        forged = await browser.post("/api/incidents/resolve", json=POOL, headers=headers)
        assert forged.status_code == 403
    browser.headers["Origin"] = SITE
    await browser.resolve()
    revision = (await browser.read("/api/incidents/INC-1"))["revisions"][0]
    assert revision["author"] == "responder (shop.example)"
    assert (await browser.delete("/api/incidents/INC-1")).status_code == 403

    session = browser.cookies["oncall_session"]
    await browser.send_json("/api/sign-out", None)
    for stolen in ({"Cookie": f"oncall_session={session}"}, {}):
        assert (await browser.get("/api/incidents", headers=stolen)).status_code == 401
    assert (await browser.get(callback)).headers["location"] == f"{SITE}/signed-out?why=failed"


async def test_a_session_has_the_default_role_and_ends_by_itself(browser, provider):
    _, arrived = await sign_in(browser, provider, "viewer", onward="//other.example/")
    assert urlsplit(arrived.headers["location"]).hostname == "oncall.shop.example"
    assert (await browser.read("/api/me"))["caller"]["role"] == "viewer"
    async with browser.oncall.database.transaction() as connection:
        await connection.execute(text("UPDATE credentials SET expires_at = now()"))
    assert (await browser.get("/api/incidents")).status_code == 401


async def test_an_address_that_is_left_to_userinfo_is_read(browser, provider, monkeypatch):
    parse = StarletteOAuth2App.parse_id_token

    async def without_the_address(*arguments, **options):
        claims = await parse(*arguments, **options)
        del claims["email"]
        return claims

    monkeypatch.setattr(StarletteOAuth2App, "parse_id_token", without_the_address)
    await sign_in(browser, provider, "responder")
    assert (await browser.read("/api/me"))["caller"]["role"] == "responder"


async def test_another_domain_is_turned_away(browser, provider):
    _, arrived = await sign_in(browser, provider, "stranger")
    assert arrived.headers["location"] == f"{SITE}/signed-out?why=refused"
    assert (await browser.get("/api/incidents")).status_code == 401


@pytest.mark.parametrize(
    ("claims", "role"),
    [
        ({"email": "Kim@Shop.example"}, "admin"),
        ({"email": "sam@shop.example", "groups": ["sre", "sales"]}, "responder"),
        ({"email": "sam@shop.example", "groups": ["kim@shop.example"]}, "viewer"),
        ({"email": "kim@shop.example", "email_verified": False}, None),
        ({"email": "kim@shop.example", "email_verified": "false", "groups": "sre"}, "responder"),
        ({"email": "sam@not-shop.example"}, None),
        ({"email": "shop.example"}, None),
        (GOOGLE, None),
        (GOOGLE | {"hd": "other.example"}, None),
        (GOOGLE | {"hd": "shop.example"}, "admin"),
        (ENTRA, None),
        (ENTRA | {"xms_edov": False}, None),
        (ENTRA | {"groups": ["sre"]}, "responder"),
        (ENTRA | {"xms_edov": True}, "admin"),
        ({"groups": ["/sre"]}, "responder"),
        ({"groups": ["/sales/sre"]}, None),
        ({"groups": ["leads@shop.example"]}, "admin"),
    ],
)
def test_who_is_let_in_and_as_what(claims, role):
    settings = Settings(
        oidc_allowed_domains="shop.example",
        oidc_allowed_groups="sre,leads@shop.example",
        oidc_roles="sre=responder,kim@shop.example=admin,leads@shop.example=admin",
    )
    assert role_of(claims, settings) == role


def test_a_person_with_no_address_is_named_by_their_subject():
    assert author_name({"sub": "u-17", "name": "Somebody Else"}) == "u-17"


def test_sign_in_for_everyone_at_a_provider_is_refused(monkeypatch):
    for name in ("ISSUER", "CLIENT_ID", "CLIENT_SECRET"):
        monkeypatch.setenv(f"ONCALL_OIDC_{name}", "https://id.shop.example")
    with pytest.raises(InputError, match="who may sign in"):
        load_settings()
