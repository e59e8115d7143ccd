import json
import shutil

import numpy as np
import pytest
import rasterio

import aerialscan
from aerialscan.analysis.review.figures import stored_review
from aerialscan.labels.cars import labelled_cars
from aerialscan.labels.folders import Folder
from aerialscan.results.reader import ResultFile
from tests.analysis.reviewed import CARS_XY, MISSED_XY, data_of, pixels_of, spotted, true_answers
from tests.pictures.results import UTM, X, Y, covered, write
from tests.support import layer, run


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    folder = tmp_path_factory.mktemp("review")
    assert run("review", spotted(folder), "-o", folder / "p.html").stdout == f"{folder / 'p.html'}\n"
    return folder


@pytest.fixture
def result(made, tmp_path):
    return shutil.copytree(made, tmp_path / "moved") / "r.gpkg"


@pytest.fixture
def answers(made):
    return true_answers(data_of(made / "p.html"))


def saved(answers, result, encoding="utf-8", **options):
    path = result.with_name("answers.json")
    path.write_text(json.dumps(answers, **options), encoding)
    return path


def interval(figures):
    return figures["low"], figures["estimate"], figures["high"]


@pytest.mark.parametrize("crs", [UTM, None])
def test_from_page_to_count_and_labels(tmp_path, crs):
    result = spotted(tmp_path, crs=crs)
    assert aerialscan.review(result, tmp_path / "p.html")["cars"] == 12
    data = data_of(tmp_path / "p.html")
    for pixels in map(pixels_of, data["cars"]):
        assert pixels[len(pixels) // 2, len(pixels) // 2, 0] > 200
    answers = true_answers(data)
    answers["cars"][:2] = "false", "unsure"
    figures = aerialscan.review(result, answers=saved(answers, result), labels=tmp_path / "labels")
    assert (figures["low"], figures["high"], figures["unsure"]) == (11, 12, 1)

    (labels,) = labelled_cars(Folder(tmp_path / "labels"), 0.25)
    column, row = np.vstack([labels.xy, labels.lures_xy]).astype(int).T
    assert (len(labels.xy), len(labels.lures_xy)) == (11, 1)
    assert sorted(labels.rgba[row, column, :3].argmax(1)) == [0] * 11 + [1]
    assert labels.rgba[row, column, :3].max(1).min() > 200


def test_count_is_printed_and_stored(result, answers):
    path = saved(answers, result)
    assert run("review", result, "--answers", path).stdout.startswith(
        "13 cars, with a 95% interval of 13 to 13"
    )
    assert interval(json.loads(run("review", result, "--answers", path, "--json").stdout)) == (13, 13, 13)
    stored = stored_review(ResultFile(result))
    assert stored.is_current and stored.figures.estimate == 13
    (missed,) = layer(result, "review").query("verdict == 'missed'").geometry
    assert (missed.x - X, missed.y - Y) == pytest.approx(MISSED_XY, abs=0.3)

    answers["cars"][0] = "false"
    assert "--overwrite" in run("review", result, "--answers", saved(answers, result), status=1).stderr
    assert aerialscan.review(result, answers=path, overwrite=True)["estimate"] == 12


def test_new_fields_keep_a_review_and_other_cars_end_it(result, answers):
    path, cars = saved(answers, result), layer(result, "cars")
    aerialscan.review(result, answers=path)
    coverage = ResultFile(result).coverage()
    write(result, "cars", cars.geometry[::-1], {"parked": [1] * 12}, coverage=coverage, overwrite=True)
    assert stored_review(ResultFile(result)).is_current
    spotted(result.parent, cars=CARS_XY[1:])
    assert not stored_review(ResultFile(result)).is_current
    assert "other cars" in run("review", result, "--answers", path, "--overwrite", status=1).stderr


def test_answers_for_another_date_are_refused(result, answers):
    coverage = [covered(ResultFile(result).coverage()[0].geometry, imagery="later")]
    other = write(result.with_name("later.gpkg"), "cars", layer(result, "cars").geometry, coverage=coverage)
    assert "another result" in run("review", other, "--answers", saved(answers, result), status=1).stderr
    assert stored_review(ResultFile(other)) is None
    assert "has changed since" in run("review", other, "-o", other.with_suffix(".html"), status=1).stderr


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_answers_that_an_editor_saved_again(result, answers, encoding):
    path = saved(answers, result, encoding, indent=2, sort_keys=True)
    assert aerialscan.review(result, answers=path)["estimate"] == 13


def test_open_questions_widen_the_interval_or_are_too_many(result, answers):
    stratum = answers["sample"]["cars"]["stratum"]
    answers["cars"][stratum.index(2)] = None
    done = run("review", result, "--answers", saved(answers, result), "--json")
    assert "1 questions open" in done.stderr and json.loads(done.stdout)["low"] == 12
    answers["plots"] = [None] * len(answers["plots"])
    assert "too few" in run("review", result, "--answers", saved(answers, result), status=1).stderr


def test_plot_that_could_not_be_judged_raises_only_the_upper_limit(result, answers):
    answers["plots"][0]["unsure"] = True
    low, _, high = interval(aerialscan.review(result, answers=saved(answers, result)))
    assert (low, high) == (13, 14)


DAMAGE = {
    "cut short": lambda text: text[:-9],
    "empty": lambda text: "",
    "a list": lambda text: "[]",
    "another stratum size": lambda text: text.replace('"sizes": [', '"sizes": [9', 1),
    "an unknown verdict": lambda text: text.replace('"car"', '"missed"', 1),
    "an answer removed": lambda text: text.replace('"car", ', "", 1),
    "a mark far away": lambda text: text.replace('"north": ', '"north": NaN, "was": '),
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_damaged_answers_are_refused(result, answers, damage):
    (path := result.with_name("a.json")).write_text(DAMAGE[damage](json.dumps(answers)))
    before = result.read_bytes()
    assert "is damaged" in run("review", result, "--answers", path, status=1).stderr
    assert result.read_bytes() == before


def test_moved_imagery_is_named_and_the_sample_stays(result, answers, tmp_path):
    page, scene = result.with_name("p.html"), result.with_name("scene.tif").rename(tmp_path / "far.tif")
    assert "--overwrite" in run("review", result, "-o", page, status=1).stderr
    assert "--image" in run("review", result, "-o", page, "--overwrite", status=1).stderr
    run("review", result, "-o", page, "--overwrite", "--image", scene)
    assert true_answers(data_of(page)) == answers


def test_gap_in_the_imagery_gives_a_blank_plot(result):
    with rasterio.open(result.with_name("scene.tif"), "r+") as scene:
        scene.write_mask(np.indices(scene.shape)[1] < 20)
    aerialscan.review(result, page := result.with_name("gap.html"), image=result.with_name("scene.tif"))
    assert {bool(pixels_of(plot).any()) for plot in data_of(page)["plots"]} == {False, True}


def test_result_without_cars_has_only_plots(tmp_path):
    result = spotted(tmp_path, cars=[])
    assert aerialscan.review(result, tmp_path / "p.html")["cars"] == 0
    answers = saved(true_answers(data_of(tmp_path / "p.html")), result)
    assert interval(aerialscan.review(result, answers=answers)) == (1, 1, 1)


@pytest.mark.parametrize(
    "call", ["", "-o p.html --answers a", "-o p.pdf", "-o p.html --sample 3", "-o p.html --labels d"]
)
def test_wrong_calls(result, call, monkeypatch):
    monkeypatch.chdir(result.parent)
    run("review", result, *call.split(), status=2)


def test_labels_replace_no_folder(result, answers):
    call = "--answers", saved(answers, result), "--labels", result.parent, "--overwrite"
    assert "new or empty folder" in run("review", result, *call, status=1).stderr
