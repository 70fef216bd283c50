"""A flow for Python callers, which finds its server as `crossfoot run` does."""

from typing import Any

from prefect import Flow
from prefect.context import FlowRunContext

from crossfoot.service.server.local import prefect_server


class SignedInFlow(Flow[..., Any]):
    """Left to itself, Prefect would start a server with no password, or not know ours."""

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        if FlowRunContext.get():  # a subflow runs where its parent does
            return super().__call__(*args, **kwargs)
        with prefect_server() as server:
            if server:
                server.wait()
            return super().__call__(*args, **kwargs)
