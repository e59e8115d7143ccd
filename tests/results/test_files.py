"""Plain files appear whole or not at all, also as Windows treats them."""

import os
import tempfile
from pathlib import Path

import pytest

from aerialscan.errors import OutputError
from aerialscan.results.files import check_new, replacing


def refuse(*_, **__):
    raise PermissionError(13, "Access is denied")


def test_a_file_that_is_open_elsewhere_keeps_the_new_one_beside_it(tmp_path, monkeypatch):
    path = tmp_path / "a.mask.tif"
    path.write_text("old")
    monkeypatch.setattr(Path, "replace", refuse)
    with pytest.raises(OutputError, match="cannot be replaced.*saved as") as refusal, replacing(path) as new:
        new.write_text("new")
    (rescued,) = set(tmp_path.iterdir()) - {path}
    assert (path.read_text(), rescued.read_text()) == ("old", "new")
    assert str(refusal.value).endswith(rescued.name) and rescued.name.endswith(".mask.tif")


def test_an_unwritable_folder_is_refused_at_the_first_try(tmp_path, monkeypatch):
    """On Windows, `tempfile` takes this refusal for a name that is in use, and tries the next."""
    tries = []
    monkeypatch.setattr(os, "open", lambda *given, **_: tries.append(given) or refuse())
    monkeypatch.delattr(tempfile, "TemporaryFile")
    with pytest.raises(OutputError, match="Access is denied"):
        check_new(tmp_path / "a.tif", overwrite=False)
    assert len(tries) == 1


def test_a_new_file_is_as_open_to_others_as_any(tmp_path):
    """On Windows a file takes its rights from the folder that it is made in, and keeps them when moved."""
    (tmp_path / "usual").mkdir()
    (tmp_path / "usual.tif").touch()
    with replacing(tmp_path / "a.tif") as new:
        new.write_text("new")
        assert new.parent.stat().st_mode == (tmp_path / "usual").stat().st_mode
    assert (tmp_path / "a.tif").stat().st_mode == (tmp_path / "usual.tif").stat().st_mode
    assert sorted(os.listdir(tmp_path)) == ["a.tif", "usual", "usual.tif"]
