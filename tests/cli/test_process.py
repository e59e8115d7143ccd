"""The command as a process: its streams, and Ctrl-C."""

import errno
import io
import os
import signal
import socket
import subprocess
import sys

import numpy as np
import pytest

from aerialscan.cli import main
from tests.support import layers, picture, start


def hearing_ctrl_c():
    """A shell starts background jobs, and so their children, with SIGINT ignored."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)


def assert_ends_on_ctrl_c(process):
    process.send_signal(signal.SIGINT)
    try:
        assert (process.communicate(timeout=30), process.returncode) == (("", "Interrupted\n"), 130)
    finally:
        process.kill()


@pytest.fixture
def tiles(tmp_path):
    return [picture().crop(500, 400, 600, 500).save(tmp_path / name) for name in ("Ł.tif", "z.tif", "é.tif")]


def test_ctrl_c_leaves_whole_files_only(tmp_path):
    picture().crop(500, 400, 600, 500).save(tmp_path / "a.tif")
    picture().holding(np.tile(picture().pixels, (1, 6, 6))).save(tmp_path / "b.tif", tiled=True)
    process = start("segment", tmp_path, "--threads", 1, "-q", preexec_fn=hearing_ctrl_c)
    assert process.stdout.readline() == f"{tmp_path / 'a.gpkg'}\n"
    assert_ends_on_ctrl_c(process)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["a.gpkg", "a.tif", "b.tif"]
    assert "surfaces" in layers(tmp_path / "a.gpkg")


def test_ctrl_c_on_a_stalled_server(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.settimeout(60)
        url = f"http://127.0.0.1:{server.getsockname()[1]}/a.tif"
        environment = os.environ | {"no_proxy": "127.0.0.1"}
        process = start("cars", url, "-o", tmp_path, preexec_fn=hearing_ctrl_c, env=environment)
        with server.accept()[0]:
            assert_ends_on_ctrl_c(process)


def python(code, *arguments):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    return subprocess.Popen([sys.executable, "-c", code, *arguments], preexec_fn=hearing_ctrl_c, **pipes)


SLOW_IMPORT = """
import sys, time
class Slow:
    def find_spec(self, name, *_):
        if name == sys.argv[-1].removesuffix(".tif"):
            try:
                print("importing", flush=True)
                time.sleep(60)
            except KeyboardInterrupt:
                raise ImportError("initialization failed")  # as extension modules do
sys.meta_path.insert(0, Slow())
from aerialscan.__main__ import main
main()
"""


@pytest.mark.parametrize("module", ["click", "numpy"])
def test_ctrl_c_at_start_up(module):
    process = python(SLOW_IMPORT, "cars", f"{module}.tif")
    assert process.stdout.readline() == "importing\n"
    assert_ends_on_ctrl_c(process)


DEAF_WAIT = """
import signal, threading
from aerialscan.interrupts import ending_on_interrupt
with ending_on_interrupt():
    signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
    print("waiting", flush=True)
    threading.Event().wait()
"""


def test_ctrl_c_in_a_wait_that_it_cannot_break_as_on_windows():
    process = python(DEAF_WAIT)
    assert process.stdout.readline() == "waiting\n"
    assert_ends_on_ctrl_c(process)


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs /dev/full")
@pytest.mark.parametrize(("options", "files"), [([], 3), (["-o", "-"], 0), (["--help"], 0)])
def test_full_standard_output_gives_one_line_and_stops_no_file(tiles, town, options, files):
    with open("/dev/full", "w") as full:
        process = start("cars", *(tiles if files else [town]), "-q", *options, stdout=full)
    (line,) = process.communicate()[1].splitlines()
    assert line.startswith("Error: standard output cannot be written")
    assert (process.returncode, len(list(town.parent.glob("*.gpkg")))) == (1, files)


def test_closed_pipes_stop_no_file(tiles):
    reader, writer = os.pipe()
    os.close(reader)
    process = start("cars", *tiles, stdout=writer, stderr=writer)
    os.close(writer)
    assert process.wait() == 0
    assert all(tile.with_suffix(".gpkg").exists() for tile in tiles)


def test_a_pipe_that_is_closed_as_on_windows_ends_features_quietly(town, monkeypatch, capsys):
    class Closed(io.FileIO):
        def write(self, content):
            if os.path.samestat(os.fstat(self.fileno()), os.stat(os.devnull)):
                return len(content)
            raise OSError(errno.EINVAL, "Invalid argument")

    with io.TextIOWrapper(io.BufferedWriter(Closed(town.with_name("pipe"), "w"))) as pipe:
        monkeypatch.setattr(sys, "stdout", pipe)
        assert main.main(["cars", str(town), "-o", "-"], standalone_mode=False) == 0
    assert capsys.readouterr().err == ""


def test_paths_come_out_whole_in_any_code_page(tiles):
    process = start("cars", *tiles, env=os.environ | {"PYTHONIOENCODING": "cp1252"}, text=False)
    assert process.communicate()[0].decode().split() == [str(tile.with_suffix(".gpkg")) for tile in tiles]
    assert process.returncode == 0
