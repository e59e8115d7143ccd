"""Finding the command, running it apart from QGIS's libraries, and relaying what it says."""

from __future__ import annotations

import os
import queue
import re
import shutil
import signal
import subprocess
import sys
import threading
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO

from processing.core.ProcessingConfig import ProcessingConfig
from qgis.core import QgsProcessingException, QgsProcessingFeedback

PATH_SETTING = "AERIALSCAN_COMMAND"
_WHERE_TO_SET = "Settings → Options → Processing → Providers → aerialscan → Path of the command"
_PROGRAM = "aerialscan.exe" if sys.platform == "win32" else "aerialscan"
_USUAL_FOLDERS = ("~/.local/bin", "/usr/local/bin", "/opt/homebrew/bin")
"""Where pipx and uv put commands. On Windows and macOS, QGIS does not get the user's PATH."""
_OF_QGIS = re.compile(
    r"PYTHON.*|__PYVENV_LAUNCHER__|PROJ_(LIB|DATA)|GDAL_(DATA|DRIVER_PATH|PYTHON_DRIVER_PATH)|GEOTIFF_CSV"
    r"|LD_LIBRARY_PATH|DYLD_.*"
)
"""The variables that would give the command QGIS's Python, libraries or data in place of its own."""
_PROGRESS = re.compile(r"Progress: (\d+)%")
_ERROR, _WARNING = "Error: ", "Warning: "
_POLL_S = 0.1
_TIDYING_S = 3.0


@dataclass
class Call:
    """One run of the command."""

    arguments: list[str]
    standard_input: str = field(default="", repr=False)
    environment: dict[str, str] = field(default_factory=dict, repr=False)
    """This and `standard_input` may hold credentials. They show in no log and in no list of processes."""

    def add(self, option: str, value: object) -> None:
        """Add an option, unless its value is empty or false."""
        if value is True:
            self.arguments.append(option)
        elif value is not None and value is not False and value != "":
            self.arguments.append(f"{option}={value}")


def find_program() -> str:
    """The path in the setting, or else the first `aerialscan` on PATH or in the usual folders."""
    if chosen := ProcessingConfig.getSetting(PATH_SETTING):
        # Windows hands a batch file's arguments to its shell.
        if Path(chosen).suffix.lower() in (".bat", ".cmd") or not shutil.which(chosen):
            raise QgsProcessingException(
                f"{chosen} is not a program that can be run: choose the file {_PROGRAM} in {_WHERE_TO_SET}"
            )
        return os.path.abspath(chosen)
    folders = [*os.get_exec_path(), *map(os.path.expanduser, _USUAL_FOLDERS)]
    if found := shutil.which(_PROGRAM, path=os.pathsep.join(folders)):
        return os.path.abspath(found)
    raise QgsProcessingException(
        "The command aerialscan was not found. Install it outside QGIS, with Python 3.11 or later: "
        "run `pipx install .` in aerialscan's source folder. "
        f"If it is installed, choose the file {_PROGRAM} in {_WHERE_TO_SET}"
    )


def without_qgis(environment: Mapping[str, str]) -> dict[str, str]:
    """The user's other settings stay, such as those for proxies, certificates and cloud storage."""
    kept = {name: value for name, value in environment.items() if not _OF_QGIS.fullmatch(name)}
    if root := kept.get("OSGEO4W_ROOT"):
        folders = kept.get("PATH", "").split(os.pathsep)
        kept["PATH"] = os.pathsep.join(f for f in folders if not Path(f).is_relative_to(root))
    return kept


def run(program: str, call: Call, feedback: QgsProcessingFeedback) -> None:
    """Returns when the command is done or cancelled, and has ended. Raises its error if it fails."""
    if feedback.isCanceled():
        return
    feedback.pushCommandInfo(subprocess.list2cmdline([program, *call.arguments]))
    errors: list[str] = []
    process = _start(program, call)
    try:
        for line in _lines(process, call.standard_input, feedback):
            if progress := _PROGRESS.fullmatch(line):
                feedback.setProgress(int(progress[1]))
            elif line.startswith(_ERROR):
                errors.append(line.removeprefix(_ERROR))
            elif line.startswith(_WARNING):
                feedback.pushWarning(line.removeprefix(_WARNING))
            else:
                feedback.pushConsoleInfo(line)
    finally:
        _end(process)
    if process.returncode and not feedback.isCanceled():
        raise QgsProcessingException(
            "\n".join(errors) or f"{program} ended with status {process.returncode}: see the log above"
        )


def _start(program: str, call: Call) -> subprocess.Popen[str]:
    try:
        return subprocess.Popen(
            [program, *call.arguments],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            env={**without_qgis(os.environ), **call.environment, "PYTHONIOENCODING": "utf-8"},
            encoding="utf-8",
            errors="replace",
            start_new_session=True,
            creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
        )
    except OSError as error:
        raise QgsProcessingException(
            f"{program} cannot be started ({error.strerror}): install it again, or change {_WHERE_TO_SET}"
        ) from None


def _lines(process: subprocess.Popen[str], text: str, feedback: QgsProcessingFeedback) -> Iterator[str]:
    """What the command prints, until it ends or the user cancels.

    A thread does the reading, since on Windows a read from a pipe has no timeout.
    """
    lines: queue.SimpleQueue[str | None] = queue.SimpleQueue()

    def converse(standard_input: IO[str], output: IO[str]) -> None:
        with suppress(OSError), standard_input:  # a wrong call ends before it reads
            standard_input.write(text)
        with output:
            for line in output:
                lines.put(line.rstrip())
        process.wait()
        lines.put(None)

    threading.Thread(target=converse, args=(process.stdin, process.stdout), daemon=True).start()
    while not feedback.isCanceled():
        with suppress(queue.Empty):
            line = lines.get(timeout=_POLL_S)
            if line is None:
                return
            yield line


def _end(process: subprocess.Popen[str]) -> None:
    """Ctrl-C first, so that the command tidies up. A kill harms no result either: each is one transaction."""
    if process.poll() is not None:
        return
    if sys.platform == "win32":
        # Without a console there is no Ctrl-C. The launcher holds its Python in a job, which ends with it.
        process.kill()
    else:
        with suppress(ProcessLookupError, PermissionError):  # macOS gives the latter for a group that ended
            # A QGIS that was started in the background ignores Ctrl-C, and hands that on to the command.
            if signal.getsignal(signal.SIGINT) != signal.SIG_IGN:
                os.killpg(process.pid, signal.SIGINT)
                with suppress(subprocess.TimeoutExpired):
                    process.wait(_TIDYING_S)
            os.killpg(process.pid, signal.SIGKILL)
    process.wait()
