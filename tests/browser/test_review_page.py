import json

import pytest
from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.support.wait import WebDriverWait

import aerialscan
from tests.analysis.reviewed import MISSED_XY, data_of, green_spot, spotted
from tests.pictures.results import X, Y
from tests.support import layer

pytestmark = pytest.mark.browser


def opened(browser, result):
    aerialscan.review(result, page := result.with_name("page.html"))
    browser.get(page.as_uri())
    return data_of(page)


def press(browser, *keys):
    ActionChains(browser, duration=0).send_keys(*keys).perform()


def click(browser, data, east, north):
    overlay = browser.find_element("id", "overlay")
    scale = overlay.size["width"] / data["plotViewMetres"]
    moved = ActionChains(browser, duration=0).move_to_element_with_offset(
        overlay, east * scale, -north * scale
    )
    moved.click().perform()


def text(browser, element):
    return browser.find_element("id", element).text


def saved(browser, folder):
    press(browser, "s")
    return WebDriverWait(browser, 60).until(lambda _: next(folder.glob("*.answers.json"), None))


def test_review_with_undo_and_reload_gives_the_true_count(browser, tmp_path):
    data = opened(browser, result := spotted(tmp_path))
    press(browser, "ynnzY")
    browser.refresh()
    assert "3/12" in text(browser, "tab-cars")
    press(browser, "t", "y" * 9)
    for plot in data["plots"]:
        if spot := green_spot(plot, data):
            click(browser, data, *spot)
            browser.refresh()
        press(browser, Keys.ENTER)
    assert text(browser, "command") == "aerialscan review r.gpkg --answers r.answers.json"

    figures = aerialscan.review(result, answers=saved(browser, tmp_path))
    assert [figures[name] for name in ("false", "missed", "low", "high")] == [1, 1, 12, 12]
    (missed,) = layer(result, "review").query("verdict == 'missed'").geometry
    assert (missed.x - X, missed.y - Y) == pytest.approx(MISSED_XY, abs=0.3)


def test_marks_by_keyboard_and_only_on_counted_ground(browser, tmp_path):
    data = opened(browser, spotted(tmp_path, cars=[]))
    (ring,) = data["plots"][0]["rings"]
    east, north = (round((min(axis) + max(axis)) / 4) for axis in zip(*ring, strict=True))
    click(browser, data, 22, 0)
    assert "bright area" in text(browser, "notice")
    arrows = Keys.RIGHT * east + Keys.LEFT * -east + Keys.UP * north + Keys.DOWN * -north
    press(browser, Keys.UP, Keys.DOWN, arrows, "   z", "u")
    first, *others = json.loads(saved(browser, tmp_path).read_text())["plots"]
    assert first["unsure"] and not any(others)
    assert first["marks"] == [pytest.approx({"east": 2 * east, "north": 2 * north, "verdict": "doubtful"})]


def test_name_stays_text_and_a_held_key_answers_nothing(browser, tmp_path):
    name = "<!--<script><img src=x>&amp; ł'.gpkg"
    opened(browser, spotted(tmp_path, name))
    assert browser.title == text(browser, "name") == f"Review of {name}"
    browser.execute_script(
        "document.body.dispatchEvent(new KeyboardEvent('keydown', {key: 'y', repeat: true, bubbles: true}))"
    )
    assert "0/12" in text(browser, "tab-cars")
