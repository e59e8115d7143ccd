"""Only imagery can be a URL. One that is given for anything else is refused, and its secrets stay unsaid."""

from pathlib import Path

import pytest

import aerialscan
from aerialscan.options import refuse_address
from tests.pictures.results import box, covered, point, write
from tests.support import run

CALLS = {
    "aoi": lambda town, address: aerialscan.scan(town, aoi=address),
    "streets": lambda town, address: aerialscan.scan(town, streets=address),
    "model": lambda town, address: aerialscan.scan(town, cars_model=address),
    "output": lambda town, address: aerialscan.scan(town, address),
    "lots": lambda _, address: aerialscan.measure("r.gpkg", lots=address),
    "measure": lambda _, address: aerialscan.measure(Path(address)),
    "compare": lambda _, address: aerialscan.compare(["r.gpkg", address], "c.gpkg"),
    "export": lambda _, address: aerialscan.export(Path(address), "r.csv"),
    "train": lambda town, address: aerialscan.train("cars", town.parent, address),
    "answers": lambda _, address: aerialscan.review("r.gpkg", answers=address),
}


@pytest.mark.parametrize("call", CALLS)
@pytest.mark.parametrize(
    "address",
    [
        "https://me:hunter2@example.invalid/a.gpkg",
        "WFS:https://example.invalid/wfs?token=hunter2",
        "/vsicurl/https://example.invalid/a.gpkg?sig=hunter2",
        "PG:dbname=city password=hunter2",
    ],
)
def test_an_address_is_refused_without_its_secrets(town, tmp_path, monkeypatch, call, address):
    monkeypatch.chdir(tmp_path)
    write(Path("r.gpkg"), "cars", [point(1, 1)], {"score": [0.5]}, coverage=[covered(box(0, 0, 9, 9))])
    before = set(tmp_path.iterdir())
    with pytest.raises(aerialscan.AerialscanError, match="is an address") as refusal:
        CALLS[call](town, address)
    assert "hunter2" not in str(refusal.value)
    assert set(tmp_path.iterdir()) == before


@pytest.mark.parametrize(
    "path",
    ["C:/a=b/c.gpkg", r"C:\a.gpkg", r"\\host\a.gpkg", "a.gpkg:b=c", "year=2024/a.gpkg", "/vsimple/a.gpkg"],
)
def test_a_path_is_no_address(path):
    assert refuse_address(path) is None


@pytest.mark.parametrize(
    "call", [("measure", "r.gpkg"), ("cars", "a.tif", "--threshold"), ("evaluate", "cars"), ()]
)
def test_a_misplaced_address_is_not_repeated_with_its_secrets(call):
    message = run(*call, "https://me:hunter2@example.invalid/a.tif?token=hunter2", status=2).stderr
    assert "example.invalid" in message and "hunter2" not in message
