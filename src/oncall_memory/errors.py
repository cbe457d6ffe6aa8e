"""Errors whose message is written for the user. The CLI and the API show them as they are."""


class OncallError(Exception):
    """The base class of errors whose message is meant to be shown to the user."""


class InputError(OncallError):
    """The input is malformed or past a limit. Nothing was stored."""

    def __init__(self, message: str, *, field: str | None = None) -> None:
        super().__init__(message)
        self.field = field


class NotFoundError(OncallError):
    """The requested incident, diagnosis or other resource does not exist."""


class ForbiddenError(OncallError):
    """The caller's role does not allow the request."""


class ConflictError(OncallError):
    """The request contradicts what is already stored."""


class UnavailableError(OncallError):
    """A service that the request needs is down or too slow."""


STATUS: dict[type[OncallError], int] = {  # over HTTP
    InputError: 422,
    ForbiddenError: 403,
    NotFoundError: 404,
    ConflictError: 409,
    UnavailableError: 503,
}
