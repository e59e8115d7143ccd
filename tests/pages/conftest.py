import pytest

from aerialscan.pictures import sheet


@pytest.fixture(autouse=True)
def quick_drawing(monkeypatch):
    """The least antialiasing, which halves the time of a map."""
    monkeypatch.setattr(sheet, "_MOST_SHEET_PX", 1)
