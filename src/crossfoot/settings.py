"""Settings: crossfoot.toml, overridden by CROSSFOOT_* environment variables."""

import os
import re
import shlex
import tomllib
from difflib import get_close_matches
from pathlib import Path
from typing import Annotated, Any

from pydantic import (
    BeforeValidator,
    Field,
    SecretStr,
    ValidationError,
    field_validator,
    model_validator,
)
from pydantic_settings import (
    BaseSettings,
    NoDecode,
    PydanticBaseSettingsSource,
    SettingsConfigDict,
    SettingsError,
)

from crossfoot.errors import UsageError
from crossfoot.policy import Policy, Section
from crossfoot.redaction import redact

DEFAULT_FILE = Path("crossfoot.toml")
DEFAULT_REPORTS = ".crossfoot/reports"
_PLACEHOLDER = re.compile(r"(?<!\$)\{(sut|run_directory)\}")  # ${sut} is a shell's own
_POLICY_VARIABLES = ("CROSSFOOT_POLICY", "CROSSFOOT_PLUGINS")
_WEB = ("http://", "https://")

Text = Annotated[str, Field(min_length=1)]
Name = Annotated[str, Field(pattern=r"^[\w-]+$")]
Seconds = Annotated[float, Field(gt=0)]
Where = dict[Text, bool | int | float | str]  # settings, by their harness's own names
Urls = Annotated[
    list[SecretStr],
    NoDecode,
    BeforeValidator(lambda value: value.split() if isinstance(value, str) else value),
]


def _words(command: object) -> object:
    """Splits a command into words. One that is pasted from a web page can have no-break spaces."""
    return shlex.split(command.replace("\xa0", " ")) if isinstance(command, str) else command


Command = Annotated[list[str], Field(min_length=1), BeforeValidator(_words)]


def _takes(command: list[str], placeholder: str) -> bool:
    return any(placeholder in _PLACEHOLDER.findall(word) for word in command)


class Job(Section):
    """A benchmark command that Prefect runs. It is started directly, with no shell."""

    command: Command = Field(repr=False)  # it can hold keys
    preflight: Command | None = Field(None, repr=False)  # a small run that must have no error first
    stop_early: bool = False  # end the command at an early error
    suts: list[Text] = Field(default_factory=list)  # the command is run for each
    run_directory: Text  # where the command leaves its journal
    working_directory: Text = "."
    cron: Text | None = None  # with none, the job runs only on request
    timezone: Text = "UTC"
    timeout_seconds: Seconds | None = None

    @model_validator(mode="after")
    def _names_each_sut(self) -> "Job":
        if bool(self.suts) != self.takes("sut"):
            raise ValueError("`suts` and {sut} in the command need each other")
        if self.preflight and bool(self.suts) != _takes(self.preflight, "sut"):
            raise ValueError("`suts` and {sut} in the preflight need each other")
        if self.preflight and not _takes(self.preflight, "run_directory"):
            raise ValueError("the preflight needs {run_directory}, to keep it apart from real runs")
        if len(set(self.suts)) < len(self.suts):
            raise ValueError("`suts` names a model twice")
        return self

    @property
    def schedule(self) -> str:
        return f"{self.cron} ({self.timezone})" if self.cron else "on request"

    def takes(self, placeholder: str) -> bool:
        return _takes(self.command, placeholder)

    def arguments(self, sut: str | None, run_directory: str, preflight: bool = False) -> list[str]:
        """Fills in the command, or the preflight. A value stays within its argument."""
        command = (self.preflight or []) if preflight else self.command
        values = {"sut": sut or "", "run_directory": run_directory}
        return [_PLACEHOLDER.sub(lambda found: values[found[1]], word) for word in command]


class ReleaseRow(Section):
    """One model of a release. Only attempts with the settings in `where` count for it."""

    sut: Text
    aliases: list[Text] = Field(default_factory=list)  # other harnesses' names for the same model
    where: Where = Field(default_factory=dict)


class ReleaseColumn(Section):
    """One benchmark, task or group of a release. `metric` defaults to the headline."""

    benchmark: Text
    metric: Text | None = None
    where: Where = Field(default_factory=dict)
    repeats: Annotated[int, Field(ge=1)] = 1  # the mean of this many attempts, with different seeds


class Release(Section):
    """A table of scores that is published together: each of its rows on each of its columns."""

    suts: list[Text] = Field(default_factory=list)
    benchmarks: list[Text] = Field(default_factory=list)
    rows: dict[Text, ReleaseRow] = Field(default_factory=dict)
    columns: dict[Text, ReleaseColumn] = Field(default_factory=dict)
    may_differ: list[Text] = Field(default_factory=list)  # settings that a column need not share

    @model_validator(mode="after")
    def _is_a_table(self) -> "Release":
        if not (self.all_rows and self.all_columns):
            raise ValueError("a release needs `suts` or `rows`, and `benchmarks` or `columns`")
        twice = (self.rows.keys() & self.suts) | (self.columns.keys() & self.benchmarks)
        if twice:
            raise ValueError(f"{min(twice)} is both a plain name and a label; keep one")
        return self

    @property
    def all_rows(self) -> dict[str, ReleaseRow]:
        """Returns the rows by label, in the order of the table. A plain name is its own label."""
        return {sut: ReleaseRow(sut=sut) for sut in self.suts} | self.rows

    @property
    def all_columns(self) -> dict[str, ReleaseColumn]:
        """Returns the columns by label, in the order of the table."""
        return {name: ReleaseColumn(benchmark=name) for name in self.benchmarks} | self.columns


class Sweep(Section):
    interval_seconds: Seconds = 1
    quiet_seconds: Seconds = 1800  # an open journal unchanged for this long is a dead run
    record_wait_seconds: Seconds = 60
    zombie_seconds: Annotated[float, Field(ge=40)] = 180  # heartbeats come every 30 seconds


class Settings(BaseSettings):
    model_config = SettingsConfigDict(
        env_prefix="CROSSFOOT_",
        env_nested_delimiter="__",
        env_ignore_empty=True,  # CI passes an absent secret as an empty variable
        extra="forbid",
        frozen=True,
    )

    policy: Policy = Field(default_factory=Policy)
    plugins: list[str] = []  # modules, or .py files, that define more checks
    record_folders: list[str] = []  # searched for records, besides the usual places
    reports: Text = DEFAULT_REPORTS  # a folder or an fsspec URL
    reports_url: Text | None = None  # where people reach the pages, if a proxy is in front
    keep_days: Annotated[float, Field(gt=0)] = 30  # of flow runs and job logs
    heartbeat_url: SecretStr | None = None
    error_urls: Urls = []
    warning_urls: Urls = []
    watch: list[Text] = []
    sweep: Sweep = Field(default_factory=Sweep)
    jobs: dict[Name, Job] = {}
    releases: dict[str, Release] = {}
    parallel_checks: Annotated[int, Field(ge=1)] = min(os.cpu_count() or 1, 4)

    _policy_is_from_file: bool = False

    @property
    def policy_is_from_file(self) -> bool:
        """Says whether a settings file was read, and no variable changed its policy or plugins."""
        return self._policy_is_from_file

    @field_validator("reports_url")
    @classmethod
    def _fit_for_a_link(cls, url: str | None) -> str | None:
        if url and not (url.startswith(_WEB) and redact(url) == url):
            raise ValueError("it must be an http(s) URL with no password and no query")
        return url

    @field_validator("heartbeat_url")
    @classmethod
    def _fit_for_a_ping(cls, url: SecretStr | None) -> SecretStr | None:
        if url and not url.get_secret_value().startswith(_WEB):
            raise ValueError("it must be an http(s) URL")
        return url

    @field_validator("jobs")
    @classmethod
    def _one_directory_each(cls, jobs: dict[str, Job]) -> dict[str, Job]:
        if len({os.path.abspath(job.run_directory) for job in jobs.values()}) < len(jobs):
            raise ValueError("each job needs its own run_directory, to tell their journals apart")
        return jobs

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
        if has_file := bool(named) or file.exists():
            values = tomllib.loads(file.read_text(encoding="utf-8-sig"))
        _reject_unknown_names(values)
        settings = Settings(**_anchored(values, file.absolute().parent))
        variables = (name.upper() for name, value in os.environ.items() if value)
        is_changed = any(name.startswith(_POLICY_VARIABLES) for name in variables)
        settings._policy_is_from_file = has_file and not is_changed
        return settings
    except ValidationError as error:
        raise UsageError(f"Bad settings: {describe(error)}") from None
    except (OSError, SettingsError, ValueError) as error:
        raise UsageError(f"Cannot read the settings in {file}: {error}") from None


def with_policy_overrides(settings: Settings, overrides: dict[str, Any]) -> Settings:
    """Lays `overrides`, shaped like the `[policy]` table, over the configured policy."""
    try:
        policy = Policy.model_validate(_merged(settings.policy.model_dump(), overrides))
    except ValidationError as error:
        raise UsageError(f"Bad policy overrides: {describe(error)}") from None
    return settings.model_copy(update={"policy": policy})


def describe(error: ValidationError) -> str:
    """Names each bad key. It leaves the values out, because some are secrets."""
    return "; ".join(
        ".".join(map(str, problem["loc"]))
        + (" is not a setting" if problem["type"] == "extra_forbidden" else f": {problem['msg']}")
        for problem in error.errors()
    ).replace(": Value error, ", ": ")


def _reject_unknown_names(values: dict[str, Any]) -> None:
    """Catches what pydantic would let by: its own `_` arguments, and misspelt variables."""
    for key in values:
        if key.startswith("_"):
            raise UsageError(f"Bad settings: {key} is not a setting")
    known = [*Settings.model_fields, "config"]
    for variable in os.environ:
        name = variable.removeprefix("CROSSFOOT_").partition("__")[0].lower()
        if not variable.startswith("CROSSFOOT_") or name in known:
            continue
        # Only near misses, since other tools make such names too (Kubernetes: CROSSFOOT_HOST).
        if meant := get_close_matches(name, known, n=1, cutoff=0.8):
            raise UsageError(
                f"Bad settings: {variable} is not a setting. Is CROSSFOOT_{meant[0].upper()} meant?"
            )


def _anchored(values: dict[str, Any], folder: Path) -> dict[str, Any]:
    """Resolves the file's paths against its folder. Wrong types are left for validation."""

    def anchor(path: Any) -> Any:
        if isinstance(path, list):
            return [anchor(each) for each in path]
        if isinstance(path, str) and path and "://" not in path:
            return str(folder / Path(path).expanduser())
        return path

    def anchor_keys(table: Any, *keys: str) -> None:
        if isinstance(table, dict):
            table.update({key: anchor(table[key]) for key in keys if key in table})

    values.setdefault("reports", DEFAULT_REPORTS)
    anchor_keys(values, "reports", "record_folders", "watch")
    anchor_keys(values.get("policy"), "parameter_files")
    if isinstance(plugins := values.get("plugins"), list):
        values["plugins"] = [
            anchor(each) if str(each).endswith(".py") else each for each in plugins
        ]
    if isinstance(jobs := values.get("jobs"), dict):
        for job in jobs.values():
            if isinstance(job, dict):
                job.setdefault("working_directory", ".")
            anchor_keys(job, "run_directory", "working_directory")
    return values


def _merged(base: Any, overrides: Any) -> Any:
    if isinstance(base, dict) and isinstance(overrides, dict):
        return base | {key: _merged(base.get(key), value) for key, value in overrides.items()}
    return overrides
