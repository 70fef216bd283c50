"""Settings: crossfoot.toml, overridden by CROSSFOOT_* environment variables."""

import os
import tomllib
from pathlib import Path
from typing import Any

from pydantic import Field, ValidationError
from pydantic_settings import (
    BaseSettings,
    PydanticBaseSettingsSource,
    SettingsConfigDict,
    SettingsError,
)

from crossfoot.checks.engine.policy import Policy
from crossfoot.errors import UsageError

DEFAULT_FILE = Path("crossfoot.toml")


class Settings(BaseSettings):
    model_config = SettingsConfigDict(
        env_prefix="CROSSFOOT_", env_nested_delimiter="__", extra="forbid", frozen=True
    )

    policy: Policy = Field(default_factory=Policy)
    plugins: list[str] = []  # modules, or .py files, that define more checks
    record_folders: list[str] = []  # searched for records, besides the usual places

    @classmethod
    def settings_customise_sources(
        cls,
        settings_cls: type[BaseSettings],
        init_settings: PydanticBaseSettingsSource,
        env_settings: PydanticBaseSettingsSource,
        dotenv_settings: PydanticBaseSettingsSource,
        file_secret_settings: PydanticBaseSettingsSource,
    ) -> tuple[PydanticBaseSettingsSource, ...]:
        return env_settings, init_settings


def load_settings(config: str | Path | None = None) -> Settings:
    """Reads `config`, else $CROSSFOOT_CONFIG, else ./crossfoot.toml if there is one."""
    named = config or os.environ.get("CROSSFOOT_CONFIG")
    file = Path(named or DEFAULT_FILE)
    try:
        values: dict[str, Any] = {}
        if named or file.exists():
            values = tomllib.loads(file.read_text(encoding="utf-8-sig"))
        return Settings(**values)
    except ValidationError as error:
        raise UsageError(f"Bad settings: {describe(error)}") from None
    except (OSError, SettingsError, ValueError) as error:
        raise UsageError(f"Cannot read the settings in {file}: {error}") from None


def describe(error: ValidationError) -> str:
    """Names each bad key. It leaves the values out, because some are secrets."""
    return "; ".join(
        ".".join(map(str, problem["loc"]))
        + (" is not a setting" if problem["type"] == "extra_forbidden" else f": {problem['msg']}")
        for problem in error.errors()
    )
