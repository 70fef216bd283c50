"""Keeps the credentials of a URL out of a flow run's parameters, which the UI and the API show.

The parameter holds the redacted URL and a reference to a Prefect Secret block with the whole one.
"""

import re
from datetime import datetime
from typing import cast
from uuid import UUID

from prefect import get_client
from prefect.blocks.system import Secret
from prefect.client.orchestration import SyncPrefectClient
from prefect.client.schemas.objects import BlockDocument, FlowRun
from pydantic import SecretStr

from crossfoot.errors import UsageError
from crossfoot.redaction import MASK, redact
from crossfoot.storage.names import digest

_BLOCK_NAME = re.compile(r"crossfoot-[0-9a-f]{12}")
_REFERENCE = re.compile(rf" \(({_BLOCK_NAME.pattern})\)$")


def as_parameter(location: str) -> str:
    if redact(location) == location:
        return location
    name = f"crossfoot-{digest(location)}"
    Secret(value=SecretStr(location)).save(name, overwrite=True)
    return f"{redact(location)} ({name})"


def opened_parameter(flow_run: FlowRun, name: str) -> str:
    """The location that a parameter means. Credentials that were typed into it are put away."""
    given = str(flow_run.parameters.get(name, "")).strip()
    if (hidden := as_parameter(given)) != given:
        flow_run.parameters[name] = hidden
        with get_client(sync_client=True) as client:
            client.update_flow_run(flow_run.id, parameters=flow_run.parameters)
        return given
    return from_parameter(given)


def from_parameter(parameter: str) -> str:
    reference = _REFERENCE.search(parameter)
    if not (reference and MASK in parameter):
        return parameter
    try:
        return cast(Secret[str], Secret.load(reference[1])).get()
    except ValueError:
        raise UsageError(f"The credentials of {parameter} are gone. Submit it again.") from None


def blocks_last_used_before(client: SyncPrefectClient, limit: datetime) -> list[UUID]:
    """A block is saved again whenever its URL is queued."""
    blocks: list[BlockDocument] = []
    while page := client.read_block_documents(offset=len(blocks), include_secrets=False):
        blocks += page
    ours = (each for each in blocks if _BLOCK_NAME.fullmatch(each.name or ""))
    return [
        each.id for each in ours if each.updated and each.updated.timestamp() <= limit.timestamp()
    ]
