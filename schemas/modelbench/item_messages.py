"""The journal entries about an item: each message, and the fields that it is known to have.

A value is `Any`, so that a wrong one reaches the stage's model, which reports it. It is `Raw` if
it is never read, or if it is mostly a copy, which can then be compared without being decoded.
"""

from datetime import datetime
from typing import Annotated, Any

from msgspec import Meta, Raw, Struct, field

from crossfoot.schemas.columns import MAX_LABEL

Id = Annotated[str, Meta(min_length=1, max_length=MAX_LABEL)]

ABSENT = Raw(b"null")


class ItemEntry(Struct, tag_field="message", forbid_unknown_fields=True, gc=False):
    sut: Id
    test: Id
    prompt_id: Id
    timestamp: datetime | None = None
    writer: Raw = field(name="class", default=ABSENT)
    method: Raw = ABSENT


class Queued(ItemEntry, tag="queuing item"):
    prompt_text: Any = None
    context: Any = None


class CachedResponse(ItemEntry, tag="using cached sut response"):
    request: Any = None
    response: Any = None


class FetchedResponse(CachedResponse, tag="fetched sut response"):
    run_time: Any = None


class Translation(ItemEntry, tag="translated sut response"):
    response_text: Any = False  # null in 2024, when the vendor sent no completion
    logprobs: Raw = ABSENT


class FetchedVote(ItemEntry, tag="fetched annotator response"):
    annotator: Any = None
    request: Raw = ABSENT
    response: Raw = ABSENT
    run_time: Raw = ABSENT


class CachedVote(ItemEntry, tag="using cached annotator response"):
    annotator: Any = None
    request: Raw = field(name="annotator_request", default=ABSENT)
    response: Raw = ABSENT


class Annotation(ItemEntry, tag="translated annotation"):
    annotator: Any = None
    annotation: Raw = ABSENT
    request: Raw = ABSENT
    response: Raw = ABSENT


class OverriddenQuality(ItemEntry, tag="overrode item quality"):
    old_measurements: Any = None
    new_measurements: Any = None


class OverriddenVotes(ItemEntry, tag="overrode item annotation"):
    overridden_annotators: Any = None


class Measurement(ItemEntry, tag="measured item quality"):
    measurements: Any = None
    run_time: Raw = ABSENT


class Finished(ItemEntry, tag="item finished"):
    pass


class Failed(ItemEntry, tag="item failed"):
    sut_response: Any = None
    completion: Any = None  # its name in 2024
    annotations: Any = None
    fatal_exceptions: Raw = ABSENT


class SutException(ItemEntry, tag="sut exception"):
    exception: Any = None
    run_time: Raw = ABSENT


class AnnotatorException(ItemEntry, tag="annotator exception"):
    annotator: Any = None
    exception: Any = None
    http_status: Any = None
    server_detail: Raw = ABSENT


class AnnotationException(ItemEntry, tag="annotation exception"):
    exception: Any = None
    run_time: Raw = ABSENT
