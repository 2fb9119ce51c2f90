"""The installed Chromium and Firefox, behind one small interface. Neither reaches the network."""

import os
import shutil
from contextlib import contextmanager

import pytest

QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]


def _installed(*names):
    found = next(filter(None, map(shutil.which, names)), None)
    if found is None:
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(f"{names[0]} is not on PATH")
    return found


class Chromium:
    def __init__(self, page):
        self.page = page

    def open(self, url):
        self.page.goto("about:blank")
        self.page.goto(url)

    def run(self, expression):
        return self.page.evaluate(expression)

    def click(self, selector):
        self.page.click(selector)
        self.page.wait_for_load_state()

    def press(self, *keys):
        for key in keys:
            self.page.keyboard.press(key)

    def look(self, width, height, scheme="light"):
        self.page.set_viewport_size({"width": width, "height": height})
        self.page.emulate_media(color_scheme=scheme)


@contextmanager
def chromium(_):
    path = _installed("chromium", "chromium-browser", "google-chrome")
    from playwright.sync_api import sync_playwright

    errors = []
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=path, args=QUIET).new_page(offline=True)
        page.on("pageerror", lambda error: errors.append(error))
        yield Chromium(page)
    assert errors == []


class Firefox:
    """By Mozilla's own driver, as Playwright drives only its own build."""

    def __init__(self, driver):
        self.driver = driver

    def open(self, url):
        self.driver.navigate("about:blank")
        self.driver.navigate(url)

    def run(self, expression):
        return self.driver.execute_script(f"return {expression}", sandbox=None)

    def click(self, selector):
        self.driver.find_element("css selector", selector).click()

    def press(self, *keys):
        from marionette_driver.keys import Keys

        codes = {"ArrowLeft": Keys.LEFT, "ArrowRight": Keys.RIGHT, "Home": Keys.HOME, "End": Keys.END}
        for key in keys:
            self.driver.actions.sequence("key", "keyboard").key_down(codes[key]).key_up(codes[key]).perform()

    def look(self, width, height, scheme="light"):
        self.driver.set_pref("layout.css.prefers-color-scheme.content-override", int(scheme == "light"))
        with self.driver.using_context("chrome"):  # a window cannot be as narrow as a phone, but its tab can
            self.driver.execute_script(
                "gBrowser.selectedBrowser.style.cssText = arguments[0]",
                [f"min-width:{width}px;max-width:{width}px;min-height:{height}px;max-height:{height}px"],
            )


@contextmanager
def firefox(folder):
    path = _installed("firefox", "firefox-esr")
    from marionette_driver.marionette import Marionette

    driver = Marionette(
        bin=path,
        app="fxdesktop",  # whose preferences turn off telemetry, updates and the rest
        port=0,
        headless=True,
        app_args=["--offline"],
        prefs={"network.dns.disabled": True},
        workspace=str(folder),
        gecko_log=str(folder),
    )
    try:
        driver.start_session()
        driver.set_window_rect(width=1400, height=1000)
        yield Firefox(driver)
    finally:
        driver.cleanup()
