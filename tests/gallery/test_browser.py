"""The pages as a visitor meets them, in Chromium and in Firefox."""

from dataclasses import replace

import pytest
from gallery import browsers
from gallery.runs import RUNS, report, result, witness

from latticework.drawing.timeline import timeline
from latticework.gallery import write
from latticework.models.keys import KEYS
from latticework.models.machine import step
from latticework.proofs.witness import of_run

DESKTOP, PHONE = (1280, 720), (340, 600)
PAGES = [
    "index",
    "witnesses/index",
    "witnesses/strict-L1-L2",
    "witnesses/implies-A1-A3",
    "witnesses/progress-keys-long",
    "anomalies/A1",
    "machines/L2",
    "obligations/strict",
]

# The least contrast between any text and what is behind it, as WCAG defines it.
CONTRAST = """(() => {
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
})()"""

SPILLING = """[...document.querySelectorAll("text")].filter((text) => {
  const frame = text.parentElement.querySelector(":scope > .chip") ?? document.querySelector(".paper");
  return text.getBoundingClientRect().right > frame.getBoundingClientRect().right;
}).map((text) => text.textContent)"""

# Whether it is wholly on the screen, with nothing over it.
IN_VIEW = """[...document.querySelectorAll("%s")].map((e) => {
  const { left, right, top, bottom } = e.getBoundingClientRect();
  return [top + 2, bottom - 2].every((y) => e.contains(document.elementFromPoint((left + right) / 2, y)));
})"""


@pytest.fixture(scope="module", params=[browsers.chromium, browsers.firefox], ids=["chromium", "firefox"])
def browser(request, tmp_path_factory):
    with request.param(tmp_path_factory.mktemp("browser")) as started:
        yield started


@pytest.fixture(scope="module")
def out(tmp_path_factory):
    """With a run that is several screens long, under a heading of several lines."""
    steps = [step(each, op=op) for op in range(12) for each in ("call", "lose", "refuse")]
    steps = [step("call", **each.args, key="k1") if each.action == "call" else each for each in steps]
    long = result("progress/keys/long/z3-bmc", "witnessed", of_run(KEYS, steps, "It goes on and on. " * 12))
    folder = tmp_path_factory.mktemp("gallery")
    write(replace(report(), results=(*report().results, long)), folder)
    return folder


@pytest.fixture
def visit(browser, out):
    browser.look(*DESKTOP)
    return lambda name, fragment="": browser.open((out / f"{name}.html").as_uri() + fragment)


def texts(browser, selector):
    found = browser.run(
        f'[...document.querySelectorAll("{selector}")].map((e) => e.innerText ?? e.textContent)'
    )
    return [" ".join(each.split()) for each in found]


def panel(browser, heading):
    (found,) = (each for each in texts(browser, ".state:not([hidden]) > div") if each.startswith(heading))
    return found.removeprefix(f"{heading} ")


def test_from_the_matrix_to_a_witness_and_through_it_by_keyboard(browser, visit):
    visit("index")
    browser.click("a[title^='ssi admits A3']")
    assert texts(browser, "h1") == ["ssi admits A3 (causal cascade)"]
    assert (texts(browser, "output"), panel(browser, "Memory")) == (["Step 0 of 5"], "empty")
    browser.press("ArrowLeft", "ArrowRight", "ArrowRight")
    assert (texts(browser, "output"), panel(browser, "Memory")) == (["Step 2 of 5"], 'c1 "x" from op 0')
    browser.press("End", "ArrowRight")
    assert (texts(browser, "output"), panel(browser, "Memory")) == (["Step 5 of 5"], "c1 gone")
    assert "Here is A3 (causal cascade). Operation 1 (bob) still stands" in texts(browser, ".controls p")[0]


def test_two_levels_take_the_same_schedule_side_by_side(browser, visit):
    visit("witnesses/strict-L1-L2")
    assert texts(browser, "figcaption") == [
        "L1 allows every step",
        "L2, given the same schedule, refuses step 5",
    ]
    left, right = browser.run(
        '[...document.querySelectorAll("figure")].map((e) => [e.offsetLeft, e.offsetTop])'
    )
    assert left[0] < right[0] and left[1] == right[1]
    assert any("✕ refused" in each for each in texts(browser, "g.later"))
    browser.press("End")
    assert any("✕ refused" in each for each in texts(browser, "g.current"))
    assert texts(browser, ".controls p")[0].endswith("L2 refuses this step.")


def test_the_step_is_kept_in_the_address(browser, visit):
    visit("witnesses/strict-L2-L3")
    for _ in range(4):
        browser.click("[data-move='1']")
    address = browser.run("location.href")
    assert address.endswith("#step-4")
    browser.open(address)
    assert texts(browser, "output") == ["Step 4 of 6"]
    assert panel(browser, "Effects") == "op 0 issued [0, 1] op 0 landed [1]"
    for fragment, shown in (("#step-99", 6), ("#step-x", 0)):
        visit("witnesses/strict-L2-L3", fragment)
        assert texts(browser, "output") == [f"Step {shown} of 6"]


def test_a_step_can_be_clicked(browser, visit):
    visit("witnesses/strict-L3-L4")
    browser.click("#step-1 button")
    assert panel(browser, "Tools") == "t1@v1 on offer"


@pytest.mark.parametrize("size", [DESKTOP, PHONE])
def test_the_buttons_and_the_step_are_in_view_from_first_to_last(browser, visit, out, size):
    browser.look(*size)
    # The pages of one witness differ in their headings alone.
    for name in (path.stem for path in sorted(out.glob("witnesses/*.svg")) if "implies" not in path.name):
        visit(f"witnesses/{name}")
        assert browser.run("[innerWidth, innerHeight, scrollY]") == [*size, 0]
        assert browser.run(IN_VIEW % ".controls > :is(button, output, p)") == [True] * 4, name
        browser.press("End")
        assert browser.run(IN_VIEW % ".controls > :is(button, output, p)") == [True] * 4, name
        assert texts(browser, ".controls p") == texts(browser, "[aria-current=step]")
        if size == DESKTOP:
            assert browser.run(IN_VIEW % "[aria-current=step], .state:not([hidden])") == [True] * 2, name


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_every_kind_of_page_fits_a_phone_and_has_contrast(browser, visit, scheme):
    browser.look(*PHONE, scheme)
    for name in PAGES:
        visit(name)
        assert browser.run(f'matchMedia("(prefers-color-scheme: {scheme})").matches')
        assert browser.run("document.documentElement.scrollWidth") <= PHONE[0], name
        assert browser.run(CONTRAST) >= 4.5, name


def test_no_label_spills_out_of_its_box(browser, tmp_path):
    wide = replace(witness("A1"), sentence="WWW MMM " * 30)
    for shown in [*map(witness, RUNS), wide, replace(wide, loop=1)]:
        (tmp_path / "drawn.svg").write_text(timeline(shown), encoding="utf-8")
        browser.open((tmp_path / "drawn.svg").as_uri())
        assert browser.run(SPILLING) == []
