import os
import shutil
from dataclasses import replace

import pytest
from gallery.runs import RUNS, report, witness

from latticework.drawing.timeline import timeline
from latticework.gallery import write

QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]
PAGES = [
    "index",
    "witnesses/index",
    "witnesses/strict-L1-L2",
    "witnesses/implies-A1-A3",
    "anomalies/A1",
    "machines/L2",
    "obligations/strict",
]

# The least contrast between any text and what is behind it, as WCAG defines it.
CONTRAST = """() => {
  const light = (colour) => colour.match(/[\\d.]+/g).slice(0, 3).map((c) => c / 255)
    .map((c) => (c <= 0.04045 ? c / 12.92 : ((c + 0.055) / 1.055) ** 2.4))
    .reduce((sum, c, k) => sum + c * [0.2126, 0.7152, 0.0722][k], 0.05);
  const behind = (e) => {
    const colour = getComputedStyle(e).backgroundColor;
    return colour === "rgba(0, 0, 0, 0)" ? behind(e.parentElement) : colour;
  };
  const ratios = [...document.querySelectorAll("body *:not(.label)")]
    .filter((e) => [...e.childNodes].some((n) => n.nodeType === Node.TEXT_NODE && n.data.trim()))
    .map((e) => light(getComputedStyle(e)[e instanceof SVGElement ? "fill" : "color"]) / light(behind(e)));
  return Math.min(...ratios.map((r) => Math.max(r, 1 / r)));
}"""

SPILLING = """() => [...document.querySelectorAll("text")].filter((text) => {
  const frame = text.parentElement.querySelector(":scope > .chip") ?? document.querySelector(".paper");
  return text.getBoundingClientRect().right > frame.getBoundingClientRect().right;
}).map((text) => text.textContent)"""


@pytest.fixture(scope="module")
def browser():
    chromium = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    if chromium is None:
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)("Chromium is not on PATH")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=QUIET)


@pytest.fixture(scope="module")
def out(tmp_path_factory):
    folder = tmp_path_factory.mktemp("gallery")
    write(report(), folder)
    return folder


@pytest.fixture
def page(browser):
    trouble, failed = [], []
    with browser.new_context(offline=True) as context:
        opened = context.new_page()
        opened.on("pageerror", lambda error: trouble.append(error))
        opened.on("requestfailed", lambda request: failed.append((request.url, request.failure)))
        yield opened
    # Leaving a page cancels its lazy images. A missing file, or the network, fails in other words.
    assert trouble + [each for each in failed if each[1] != "net::ERR_ABORTED"] == []


def panel(page, heading):
    return " ".join(page.locator(f".state:visible > div:has(h3:text('{heading}'))").inner_text().split()[1:])


def press(page, *keys):
    for key in keys:
        page.keyboard.press(key)


def test_from_the_matrix_to_a_counterexample_and_through_it_by_keyboard(page, out):
    page.goto((out / "index.html").as_uri())
    page.get_by_title("ssi admits A3").click()
    page.wait_for_selector(".controls:visible")
    assert page.locator("figcaption").all_inner_texts() == [
        "L1 allows every step",
        "L2, given the same schedule, refuses step 5",
    ]
    left, right = (each.bounding_box() for each in page.locator("figure").all())
    assert left["y"] == right["y"] and left["x"] < right["x"]
    assert page.locator(".later").count() == 0

    press(page, "ArrowRight")
    assert (page.inner_text("output"), panel(page, "Memory")) == ("Step 0 of 5", "empty")
    press(page, "ArrowLeft", "ArrowRight", "ArrowRight")
    assert (page.inner_text("output"), panel(page, "Memory")) == ("Step 2 of 5", 'c1 "x" from op 0')
    assert page.locator("g.later:has-text('✕ refused')").count() == 1
    press(page, "End", "ArrowRight")
    assert (page.inner_text("output"), panel(page, "Memory")) == ("Step 5 of 5", "c1 gone")
    assert page.locator("g.current:has-text('✕ refused')").count() == 1


def test_the_registry_and_the_effects_follow_the_steps(page, out):
    page.goto((out / "witnesses/strict-L3-L4.html").as_uri())
    page.get_by_role("button", name="become t1@v1").click()
    assert panel(page, "Registry") == "t1@v1 on offer"
    page.goto((out / "witnesses/strict-L2-L3.html").as_uri())
    press(page, "ArrowLeft", "ArrowLeft")
    assert panel(page, "Effects") == "op 0 issued [0, 1] op 0 landed [1]"


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_every_kind_of_page_fits_a_phone_and_has_contrast(page, out, scheme):
    page.set_viewport_size({"width": 340, "height": 700})
    page.emulate_media(color_scheme=scheme)
    for name in PAGES:
        page.goto((out / f"{name}.html").as_uri())
        assert page.evaluate("document.documentElement.scrollWidth") == 340, name
        assert page.evaluate(CONTRAST) >= 4.5, name


def test_no_label_spills_out_of_its_box(page):
    wide = replace(witness("A1"), sentence="WWW MMM " * 30)
    for shown in [*map(witness, RUNS), wide, replace(wide, loop=1)]:
        page.set_content(timeline(shown))
        assert page.evaluate(SPILLING) == []
