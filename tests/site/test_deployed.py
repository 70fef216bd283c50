"""One `crossfoot serve` with its store in MinIO, reached through a proxy at another path."""

import re
from contextlib import ExitStack
from types import SimpleNamespace

import httpx
import pytest
from starlette.applications import Starlette
from starlette.responses import Response
from starlette.routing import Route

from support.browser import chromium, sign_in
from support.minio import minio
from support.operations import (
    DEADLINE,
    PASSWORD,
    Api,
    Background,
    copy_prefect_home,
    environment,
    new_run,
    until,
)
from support.receivers import Webhook, free_port
from support.site import served, words

pytestmark = pytest.mark.e2e


def proxy(target):
    """Shows the site under /evals/, and nothing else of its server."""

    async def forward(request):
        url = f"{target}/reports/{request.path_params['path']}?{request.url.query}"
        headers = {name: value for name, value in request.headers.items() if name != "host"}
        async with httpx.AsyncClient(timeout=DEADLINE, trust_env=False) as client:
            body = await request.body()
            answer = await client.request(request.method, url, headers=headers, content=body)
        dropped = "content-length", "content-encoding", "transfer-encoding"
        kept = {name: value for name, value in answer.headers.items() if name not in dropped}
        return Response(answer.content, answer.status_code, kept)

    return Starlette(routes=[Route("/evals/{path:path}", forward, methods=["GET", "POST"])])


@pytest.fixture(scope="module")
def team(tmp_path_factory):
    folder, api = tmp_path_factory.mktemp("deployed"), Api(free_port())
    with ExitStack() as started:
        s3, webhook = started.enter_context(minio()), started.enter_context(Webhook())
        store, public = s3.new_bucket(), started.enter_context(served(proxy(api.ui))) + "/evals/"
        (folder / "crossfoot.toml").write_text(f'reports = "{store}"\nreports_url = "{public}"')
        copy_prefect_home(tmp_path_factory, folder)
        env = environment(folder, **s3.environment, **webhook.environment)
        env["PREFECT_SERVER_REGISTER_BLOCKS_ON_START"] = "false"
        serve = Background("brisk_serve", "--port", api.port, env=env, cwd=folder)
        started.enter_context(serve).wait_for("Prefect UI")
        context = started.enter_context(chromium()).new_context()
        context.set_default_timeout(DEADLINE * 1000)

        def alert_about(model, *faults):
            """Has a run checked, and returns the link in its alert."""
            api.queue(new_run(folder / model, *faults, suts=(model,)))
            (alert,) = until(lambda: webhook.about(model))
            return re.search(r"http\S*report\.html", alert["message"])[0]

        def stored(path):
            return words(s3.filesystem.cat_file(f"{store}/{path}").decode())

        yield SimpleNamespace(
            api=api,
            public=public,
            webhook=webhook,
            page=context.new_page(),
            alert_about=alert_about,
            stored=stored,
        )


def test_an_alerts_link_leads_to_an_acceptance_that_resolves_it(team):
    page, link = team.page, team.alert_about("model-a", "warm-cache")
    assert link.startswith(team.public)
    sign_in(page, link, PASSWORD)
    page.get_by_role("link", name="Review and accept").click()
    page.get_by_label("Your name").fill("Ada")
    page.get_by_label("Why the score can go out").fill("The cache is ours.")
    page.get_by_role("button", name="Accept").click()
    assert "Your decision is recorded" in page.inner_text("[role=status]")
    assert page.url.startswith(team.public)

    assert team.webhook.headings("model-a") == [("warnings", "WARNING"), ("warnings", "RECOVERED")]
    assert "Ada" in team.webhook.about("model-a")[1]["message"]
    until(lambda: "Accepted by Ada" in team.stored("board.html"))
    page.get_by_role("link", name="Overview").click()
    assert page.inner_text("h1") == "Everything is ready"
    page.get_by_role("button", name="Sign out").click()
    page.wait_for_selector("text=You are signed out")
    assert page.goto(link).status == 401


def test_prefects_own_logout_closes_the_site_at_once(team):
    page, site = team.page, f"{team.api.ui}/reports/"
    sign_in(page, site, PASSWORD)
    cookies = {each["name"]: each["value"] for each in page.context.cookies()}

    def status_with_the_cookie():
        return httpx.get(site, cookies=cookies, trust_env=False).status_code

    page.get_by_role("link", name="Prefect").click()
    page.get_by_text("Logout").wait_for()
    page.evaluate("document.body.click()")
    assert status_with_the_cookie() == 200
    with page.expect_response("**/sign-out"):
        page.get_by_text("Logout").click()
    assert status_with_the_cookie() == 401
