import base64
import re

import pytest

import aerialscan
from tests.analysis import drawn
from tests.pages.studies import HOSTILE, measured

pytestmark = pytest.mark.browser


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    folder = tmp_path_factory.mktemp("study")
    result, _ = measured(folder, HOSTILE, zones=drawn.frame([drawn.GROUND], name=["W" * 300]))
    return aerialscan.report(result, folder / "study.html", title=HOSTILE, credit=HOSTILE)


@pytest.fixture
def page(browser, study):
    browser.get(study.as_uri())
    yield browser
    browser.execute_cdp_cmd("Emulation.clearDeviceMetricsOverride", {})
    browser.execute_cdp_cmd("Emulation.setEmulatedMedia", {"media": ""})


def resize(page, width, height):
    metrics = {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": False}
    page.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", metrics)


def test_it_fetches_nothing_and_shows_users_text_as_text(page):
    assert page.title == page.find_element("tag name", "h1").text == HOSTILE
    assert page.find_element("css selector", "#kerbs tbody th").text == HOSTILE
    assert not page.find_elements("css selector", "img, main script")
    assert page.execute_script("return performance.getEntriesByType('resource').length") == 0


def test_the_findings_fit_a_laptops_first_screen(page):
    resize(page, 1366, 700)
    assert page.execute_script("return document.querySelector('header').getBoundingClientRect().bottom") < 700


def test_the_maps_decode_and_their_names_lie_within_them(page):
    widths = page.execute_script(
        """return Promise.all([...document.querySelectorAll('image')].map(async (image) => {
             const copy = Object.assign(new Image(), {src: image.href.baseVal});
             await copy.decode();
             return copy.width;
           }))"""
    )
    assert widths == [1500] * 4
    inside = page.execute_script(
        """return [...document.querySelectorAll('.street')].map((text) => {
             const a = text.getBoundingClientRect(), b = text.parentNode.getBoundingClientRect();
             return a.width > 0 && a.left >= b.left && a.right <= b.right && a.top >= b.top;
           })"""
    )
    assert inside and all(inside)


def test_a_phone_does_not_scroll_sideways(page):
    resize(page, 380, 700)
    assert page.execute_script("return document.documentElement.scrollWidth") <= 380


def test_it_prints_on_a_few_pages_with_nothing_cut_off(page):
    pdf = base64.b64decode(page.execute_cdp_cmd("Page.printToPDF", {})["data"])
    assert 3 <= len(re.findall(rb"/Type /Page\b", pdf)) <= 8
    page.execute_cdp_cmd("Emulation.setEmulatedMedia", {"media": "print"})
    resize(page, a4_text_px := 672, 1000)
    assert page.execute_script("return document.documentElement.scrollWidth") <= a4_text_px
