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

TEAM_BANK = "oncall-memory"
GROQ_MODEL = "groq:openai/gpt-oss-120b"
PROVIDERS = ("groq", "openai", "anthropic", "ollama", "openai-compatible")

Strategy = Literal["semantic", "keyword", "entity", "temporal", "recency"]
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
        raise ValueError("write it as alias=service,alias=service")
    return {alias.strip(): service.strip() for alias, service in pairs}


def _default_model() -> str:
    return GROQ_MODEL if os.environ.get("GROQ_API_KEY") else "none"


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="ONCALL_", env_ignore_empty=True, frozen=True)

    home: Path = Field(default_factory=lambda: user_data_path("oncall-memory"))
    demo: bool = False  # the fictional sample history, in a schema and a bank of its own
    token: SecretStr | None = None
    allowed_hosts: Annotated[list[str], NoDecode, BeforeValidator(_split_commas)] = []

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

    log_format: Literal["text", "json"] = "text"
    log_level: Literal["debug", "info", "warning", "error"] = "warning"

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
    """Read the environment, naming the variable that is wrong."""
    try:
        return Settings()
    except ValidationError as error:
        problem = error.errors()[0]
        variable = f"ONCALL_{str(problem['loc'][0]).upper()}"
        reason = problem["msg"].removeprefix("Value error, ")
        raise InputError(f"{variable}: {reason}", field=variable) from None
