"""The HTML report in Chromium."""

import shutil

import pytest

from crossfoot.rendering import html
from crossfoot.reports.plain import printable

pytestmark = pytest.mark.e2e

QUIET = [
    "--disable-background-networking", "--disable-component-update", "--disable-sync",
    "--disable-quic", "--no-first-run",
]  # fmt: skip
WIDE, NARROW = 1200, 360
HEADLINES = {
    "healthy": "The numbers add up.",
    "killed": "Do not publish these numbers.",
    "three_suts": "The numbers add up.",
    "markup": "Do not publish these numbers.",
}

# The lowest contrast ratio of any visible text against the nearest background behind it.
LOWEST_CONTRAST = """() => {
  const pen = new OffscreenCanvas(1, 1).getContext("2d", {willReadFrequently: true});
  const light = colour => {
    pen.fillStyle = colour;
    pen.fillRect(0, 0, 1, 1);
    const [r, g, b] = [...pen.getImageData(0, 0, 1, 1).data]
      .map(v => v <= 10 ? v / 3294 : (v / 269 + 0.052) ** 2.4);
    return 0.2126 * r + 0.7152 * g + 0.0722 * b + 0.05;
  };
  const behind = it => {
    const colour = getComputedStyle(it).backgroundColor;
    return colour === "rgba(0, 0, 0, 0)" ? behind(it.parentElement) : colour;
  };
  const hasText = it => [...it.childNodes].some(n => n.nodeType === 3 && n.data.trim());
  return Math.min(...[...document.querySelectorAll("main *")].filter(hasText).map(it => {
    const ratio = light(getComputedStyle(it).color) / light(behind(it));
    return Math.max(ratio, 1 / ratio);
  }));
}"""


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    chromium = shutil.which("chromium")
    assert chromium, "The browser tests need chromium on PATH."
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=QUIET)


@pytest.fixture
def show(browser, samples, tmp_path):
    """Opens a report offline. It must load nothing else, open no dialog and log no error."""
    context, events = browser.new_context(offline=True), []
    file = tmp_path / "report.html"

    def opened(*names, width=WIDE):
        file.write_text(html.render(samples.report(*names)), encoding="utf-8")
        page = context.new_page()
        page.set_viewport_size({"width": width, "height": 800})
        for event in "dialog", "console", "pageerror":
            page.on(event, lambda happening: events.append(str(happening)))
        page.on("request", lambda request: events.append(request.url))
        page.goto(file.as_uri())
        return page

    yield opened
    context.close()
    assert events == [file.as_uri()]


@pytest.mark.parametrize("width", [WIDE, NARROW])
@pytest.mark.parametrize("name", HEADLINES)
def test_the_verdict_is_on_the_first_screen_and_nothing_spills_over(show, name, width):
    page = show(name, width=width)
    assert page.inner_text("h1") == HEADLINES[name]
    assert page.locator("h1").bounding_box()["y"] < 200
    page.eval_on_selector_all("details", "all => all.forEach(it => it.open = true)")
    assert page.evaluate("document.documentElement.scrollWidth") == width


def test_text_is_legible_in_light_and_dark_and_print_is_always_light(show):
    page, papers = show("lossy", "healthy", "killed"), []
    for media, scheme in ("screen", "light"), ("screen", "dark"), ("print", "dark"):
        page.emulate_media(media=media, color_scheme=scheme)
        assert page.evaluate(LOWEST_CONTRAST) >= 4.5
        papers.append(page.evaluate("getComputedStyle(document.body).backgroundColor"))
    assert papers[0] != papers[1] != papers[2] == "rgb(255, 255, 255)"


def test_print_unfolds_the_tables_and_fits_them_on_a4(show):
    page = show("three_suts", width=688)
    table = page.locator(".sheet:not([open]) table").first
    assert not table.evaluate("it => it.checkVisibility()")
    page.emulate_media(media="print")
    assert table.evaluate("it => it.checkVisibility()")
    assert page.evaluate("document.documentElement.scrollWidth") == 688


def test_markup_in_ids_is_shown_as_text(show, samples):
    page = show("markup")
    assert printable(samples.MARKUP) in page.inner_text(".verdict .sut")
    assert printable(samples.MARKUP) in page.title()
    assert page.locator("script, img, [onclick], [onerror]").count() == 0


def test_a_number_in_a_table_leads_to_its_finding(show):
    page = show("killed")
    page.locator(".sheet a.ref").first.click()
    assert "The run did not finish" in page.inner_text(":target")
