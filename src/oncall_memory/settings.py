"""Settings, read from `ONCALL_*` environment variables."""

import os
from pathlib import Path
from typing import Annotated, Literal

from platformdirs import user_data_path
from pydantic import (
    BeforeValidator,
    Field,
    SecretStr,
    ValidationError,
    ValidationInfo,
    field_validator,
)
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from oncall_memory.errors import InputError
from oncall_memory.hosts import host_name, is_loopback

TEAM_BANK = "oncall-memory"
GROQ_MODEL = "groq:openai/gpt-oss-120b"
PROVIDERS = ("groq", "openai", "anthropic", "ollama", "openai-compatible")

Strategy = Literal["semantic", "keyword", "entity", "temporal", "recency"]
Role = Literal["viewer", "responder", "admin"]  # each may do all that those before it may
# Without `entity`, since Hindsight draws at random among the many records that share one, and
# without `temporal`, which counts age a second time and found fewer useful precedents.
DEFAULT_STRATEGIES: frozenset[Strategy] = frozenset({"semantic", "recency"})


def _split_commas(value: object) -> object:
    if isinstance(value, str):
        return [part.strip() for part in value.split(",") if part.strip()]
    return value


def _split_pairs(value: object) -> object:
    if not isinstance(value, str):
        return value
    pairs = [part.split("=") for part in value.split(",") if part.strip()]
    if any(len(pair) != 2 or not all(name.strip() for name in pair) for pair in pairs):
        raise ValueError("write it as name=value,name=value")
    return {name.strip(): value.strip() for name, value in pairs}


def _default_model() -> str:
    return GROQ_MODEL if os.environ.get("GROQ_API_KEY") else "none"


Names = Annotated[list[str], NoDecode, BeforeValidator(_split_commas)]


class Settings(BaseSettings):
    """The application's settings, read from `ONCALL_*` variables. See docs/reference.md."""

    model_config = SettingsConfigDict(env_prefix="ONCALL_", env_ignore_empty=True, frozen=True)

    home: Path = Field(default_factory=lambda: user_data_path("oncall-memory"))
    demo: bool = False  # the fictional sample history, in a schema and a bank of its own
    url: str | None = Field(default=None, pattern=r"^https?://[^\s@?#]+$")  # that commands call
    token: SecretStr | None = None
    allowed_hosts: Names = []
    require_token: bool = False  # personal tokens alone, with no team token and no sign-in

    oidc_client_id: str | None = None
    oidc_client_secret: SecretStr | None = None
    oidc_allowed_domains: Names = []
    oidc_allowed_groups: Names = []
    oidc_issuer: str | None = Field(default=None, pattern=r"^https?://\S+$")
    oidc_scopes: str = "email profile"
    oidc_groups_claim: str = "groups"
    oidc_default_role: Role = "viewer"
    oidc_roles: Annotated[dict[str, Role], NoDecode, BeforeValidator(_split_pairs)] = {}
    session_hours: float = Field(default=12, gt=0, le=720)

    database_url: SecretStr | None = None
    hindsight_url: str | None = None
    hindsight_key: SecretStr | None = None
    # Teams that share a Hindsight server need a bank each.
    bank: str = Field(default=TEAM_BANK, pattern=r"^[A-Za-z0-9][A-Za-z0-9_-]{0,99}$")

    model: str = Field(default_factory=_default_model)
    model_base_url: str | None = None
    model_api_key: SecretStr | None = None
    model_timeout: float = Field(default=60, gt=0)
    model_context: int | None = Field(default=None, ge=2000)
    # Prompt and completion together stay under the 8,000 tokens a minute of Groq's free plan.
    prompt_tokens: int = Field(default=4500, ge=1000)
    completion_tokens: int = Field(default=2000, ge=100)
    reasoning_effort: Literal["low", "medium", "high"] = "low"

    # Shared by every process on one database. Unset: only the provider's refusals slow us.
    model_requests_per_minute: int | None = Field(default=None, ge=1)
    model_tokens_per_minute: int | None = Field(default=None, ge=1)
    model_tokens_per_day: int | None = Field(default=None, ge=1)  # sizes the background's share
    model_findings: bool | None = None  # see `model_reads_write_ups`

    judge_model: str = "none"
    judge_base_url: str | None = None
    judge_api_key: SecretStr | None = None
    judge_context: int | None = Field(default=None, ge=2000)

    service_aliases: Annotated[dict[str, str], NoDecode, BeforeValidator(_split_pairs)] = {}
    strategies: Annotated[frozenset[Strategy], NoDecode, BeforeValidator(_split_commas)] = (
        DEFAULT_STRATEGIES
    )
    recall_timeout: float = Field(default=10, gt=0)
    reflect: bool = False

    # Unset: for ever, so that by default nothing that has a link expires.
    keep_diagnoses_days: int | None = Field(default=None, ge=1, le=36_500)
    keep_alerts_days: int | None = Field(default=None, ge=1, le=36_500)
    keep_idempotency_keys_days: int = Field(default=30, ge=1, le=36_500)

    webhook_secret: SecretStr | None = None
    pagerduty_secret: SecretStr | None = None  # PagerDuty makes its own
    alert_calls_per_hour: int = Field(default=20, ge=0)
    public_url: str | None = Field(default=None, pattern=r"^https?://\S+$")
    slack_webhook_url: SecretStr | None = None
    slack_bot_token: SecretStr | None = None
    slack_channel: str | None = Field(default=None, validate_default=True)
    slack_api_url: str = "https://slack.com/api"
    slack_workspace: str | None = None  # its id
    slack_channels: Names = []  # ids of those in which it answers; by default `slack_channel`
    slack_role: Literal["viewer", "responder"] = "responder"
    slack_app_token: SecretStr | None = None  # for Socket Mode
    slack_signing_secret: SecretStr | None = None  # for HTTP

    deploy_services: Annotated[dict[str, str], NoDecode, BeforeValidator(_split_pairs)] = {}
    deploy_environments: Names = []  # all, if there is none

    log_format: Literal["text", "json"] = "text"
    log_level: Literal["debug", "info", "warning", "error"] = "warning"

    @property
    def requires_auth(self) -> bool:
        """Whether every request needs a token or a session."""
        return self.auth_configured or self.exposing_setting is not None

    @property
    def auth_configured(self) -> bool:
        """Whether a shared token, personal tokens or OpenID Connect sign-in is configured."""
        return bool(self.token or self.require_token or self.oidc_issuer)

    @property
    def exposing_setting(self) -> str | None:
        """The name of a setting which implies that other machines reach this server, if any.

        Authentication is then required, since a proxy's requests can look like local ones.
        """
        signs = {
            "ONCALL_PUBLIC_URL": self.public_url and not is_loopback(host_name(self.public_url)),
            "ONCALL_ALLOWED_HOSTS": not all(is_loopback(host_name(h)) for h in self.allowed_hosts),
            "ONCALL_WEBHOOK_SECRET": self.webhook_secret,
            "ONCALL_PAGERDUTY_SECRET": self.pagerduty_secret,
            "ONCALL_SLACK_SIGNING_SECRET": self.slack_signing_secret,
        }
        return next((name for name, is_set in signs.items() if is_set), None)

    @property
    def model_reads_write_ups(self) -> bool:
        """Whether imported postmortems are sent to the language model in the background.

        By default only if ONCALL_MODEL is set: an API key that happens to be in the environment is
        not consent to send a team's whole history.
        """
        if self.model_findings is None:
            return "model" in self.model_fields_set
        return self.model_findings

    @property
    def slack_listens(self) -> bool:
        """Whether the app is configured to receive Slack mentions, commands and clicks."""
        return bool(self.slack_app_token or self.slack_signing_secret)

    @field_validator("slack_app_token", "slack_signing_secret")
    @classmethod
    def _whole_slack_app(cls, secret: SecretStr | None, others: ValidationInfo) -> SecretStr | None:
        given = others.data.get
        if secret and not (given("slack_bot_token") and given("slack_workspace")):
            raise ValueError("it needs ONCALL_SLACK_BOT_TOKEN and ONCALL_SLACK_WORKSPACE")
        channels = given("slack_channels") or [given("slack_channel") or ""]
        if secret and not all(one.isalnum() and one.isupper() for one in channels):
            raise ValueError("give the channels' ids, such as C0123ABCD, in ONCALL_SLACK_CHANNELS")
        return secret

    @field_validator("oidc_issuer")
    @classmethod
    def _whole_sign_in(cls, issuer: str | None, others: ValidationInfo) -> str | None:
        given = others.data.get
        if issuer and not (given("oidc_client_id") and given("oidc_client_secret")):
            raise ValueError("it needs ONCALL_OIDC_CLIENT_ID and ONCALL_OIDC_CLIENT_SECRET")
        if issuer and not (given("oidc_allowed_domains") or given("oidc_allowed_groups")):
            raise ValueError(
                "say who may sign in, with ONCALL_OIDC_ALLOWED_DOMAINS or _ALLOWED_GROUPS"
            )
        return issuer

    @field_validator("slack_channel")
    @classmethod
    def _channel_for_bot(cls, channel: str | None, others: ValidationInfo) -> str | None:
        if others.data.get("slack_bot_token") and not channel:
            raise ValueError("a bot token needs the channel to post in")
        return channel

    @field_validator("home")
    @classmethod
    def _absolute(cls, home: Path) -> Path:
        return home.expanduser().resolve()

    @field_validator("model", "judge_model")
    @classmethod
    def _known_provider(cls, model: str) -> str:
        provider, _, name = model.partition(":")
        if model != "none" and not (provider in PROVIDERS and name):
            raise ValueError(f"use none, or PROVIDER:NAME with one of {', '.join(PROVIDERS)}")
        return model


def load_settings() -> Settings:
    """Load the settings from the environment, or raise `InputError` naming the bad variable."""
    try:
        return Settings()
    except ValidationError as error:
        problem = error.errors()[0]
        variable = f"ONCALL_{str(problem['loc'][0]).upper()}"
        reason = problem["msg"].removeprefix("Value error, ")
        raise InputError(f"{variable}: {reason}", field=variable) from None
