import shutil

import pytest
from playwright.sync_api import sync_playwright
from support import planted

import graphlab_spark as gl

HOSTILE = "</script><b>x"
EDGES, TRUTH = planted(0)
NAMED = EDGES.map(lambda node: f"{HOSTILE}{node}")
KNOWN = {
    f"{HOSTILE}{node}": [HOSTILE, "$x$ & y", "北京"][label] for node, label in TRUTH[:90].items()
}


@pytest.fixture(scope="module")
def browser():
    quiet = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"), args=quiet)


@pytest.mark.parametrize("command", ["classify", "embed", "evaluate", "rank"])
def test_a_report_draws_offline_and_shows_text_as_text(spark, browser, tmp_path, command):
    arguments = {"embed": [], "rank": [list(KNOWN)[:3]]}.get(command, [KNOWN])
    for _ in range(2 if command == "embed" else 1):
        more = (
            {"previous_if_exists": tmp_path / "o", "overwrite": True} if command == "embed" else {}
        )
        getattr(gl, command)(NAMED, *arguments, out=tmp_path / "o", **more)
    report, page, noise = (
        tmp_path / "o/_report.html",
        browser.new_context(offline=True).new_page(),
        [],
    )
    page.on("console", lambda message: noise.append(message.text))
    page.on("pageerror", lambda error: noise.append(str(error)))
    page.on(
        "request",
        lambda request: request.url.startswith(("file:", "data:")) or noise.append(request.url),
    )
    page.goto(report.as_uri())
    charts = page.locator(".chart")
    assert charts.count() >= 3
    for chart in charts.all():
        chart.locator(".role-mark path").first.wait_for(state="attached")
    assert page.locator("main b").count() == 1
    assert HOSTILE in page.locator("td").filter(has_text="script").first.text_content()
    if command == "classify":
        assert HOSTILE in page.locator(".chart text").all_text_contents()
    if command == "embed":
        page.locator(".mark-symbol.role-mark path").last.hover(force=True)
        assert HOSTILE in page.locator("#vg-tooltip-element").text_content()
    assert noise == []
    assert report.stat().st_size < 3_000_000
