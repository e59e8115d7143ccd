"""Every public function leaves the process as it was, and raises AerialscanError for bad input."""

import inspect
import json
import os
import shutil
import subprocess
import sys
from contextlib import chdir

import numpy as np
import pytest

import aerialscan
from tests.api.calls import CALLS, prepare
from tests.support import ROOT

CALLBACKS = ("on_progress", "on_outcome")


@pytest.fixture(scope="module")
def prepared(tmp_path_factory):
    folder = tmp_path_factory.mktemp("prepared")
    with chdir(folder):
        prepare()
    return folder


@pytest.fixture(scope="module")
def changes(prepared, tmp_path_factory):
    folder = shutil.copytree(prepared, tmp_path_factory.mktemp("watched"), dirs_exist_ok=True)
    command, environment = [sys.executable, "-m", "tests.api.watch"], os.environ | {"PYTHONPATH": str(ROOT)}
    return json.loads(subprocess.check_output(command, cwd=folder, env=environment))


def test_every_public_function_is_called():
    functions = {name for name in aerialscan.__all__ if inspect.isfunction(getattr(aerialscan, name))}
    assert functions == {*CALLS, "train"}


@pytest.mark.parametrize("name", CALLS)
def test_a_call_leaves_the_process_as_it_was(changes, name):
    assert changes[name] == []


def wrong_values(parameter):
    yield from (object(), [object()], 1j, b"bytes", np.zeros((3, 3)))
    if parameter.annotation in (bool, "bool"):
        yield "no"
    else:
        yield True
    if parameter.default is not None:
        yield None


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize("name", CALLS)
def test_an_argument_of_a_wrong_type_is_refused_and_nothing_is_written(prepared, tmp_path, monkeypatch, name):
    monkeypatch.chdir(shutil.copytree(prepared, tmp_path, dirs_exist_ok=True))
    function, before, faults = getattr(aerialscan, name), contents(tmp_path), []
    for parameter in inspect.signature(function).parameters.values():
        for value in () if parameter.name in CALLBACKS else wrong_values(parameter):
            try:
                function(**CALLS[name] | {parameter.name: value})
                faults.append(f"{parameter.name}={value!r} is accepted")
            except aerialscan.AerialscanError:
                pass
            except Exception as error:
                faults.append(f"{parameter.name}={value!r} raises {error!r}")
    assert not faults, "\n".join(faults)
    assert contents(tmp_path) == before


@pytest.mark.parametrize("callback", CALLBACKS)
@pytest.mark.parametrize("name", ["write_cars", "write_surfaces", "scan"])
def test_a_callback_that_cannot_be_called_is_refused_before_the_scan(prepared, tmp_path, name, callback):
    with pytest.raises(aerialscan.AerialscanError, match=callback):
        getattr(aerialscan, name)(prepared / "scene.tif", tmp_path / "out.gpkg", **{callback: True})
    assert not contents(tmp_path)
