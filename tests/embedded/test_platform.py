import platform

import pytest

from oncall_memory.embedded.lease import open_services
from oncall_memory.errors import UnavailableError
from oncall_memory.settings import Settings


@pytest.mark.parametrize(("libc", "said"), [(("glibc", "2.34"), "2.34"), (("", ""), "another")])
def test_a_system_that_cannot_run_postgres_is_told_what_to_do(monkeypatch, home, libc, said):
    monkeypatch.setattr(platform, "system", lambda: "Linux")
    monkeypatch.setattr(platform, "libc_ver", lambda: libc)
    refusal = pytest.raises(UnavailableError, match=f"{said}.*ONCALL_DATABASE_URL")
    with refusal, open_services(Settings(), print):
        pass
    assert not any(home.iterdir())

    own = Settings(database_url="postgresql://db/x", hindsight_url="http://hindsight")
    with open_services(own, print) as endpoints:
        assert endpoints.hindsight_url == "http://hindsight"
