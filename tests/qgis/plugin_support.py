"""The plugin, installed from its zip in a QGIS of its own, and the commands that it is given to run."""

import json
import re
import shlex
import subprocess
import sys

from tests.qgis.client import Qgis
from tests.support import COMMAND, ROOT

ALGORITHMS = [f"aerialscan:{verb}" for verb in ("compare", "measure", "report", "scan")]


def build_zip(folder):
    """With the command of the docs."""
    (line,) = re.findall(r"^python3? (-m zipfile .*)", (ROOT / "docs" / "qgis.md").read_text(), re.MULTILINE)
    *before, name, source = line.split()
    subprocess.run([sys.executable, *before, folder / name, source], cwd=ROOT, check=True)
    return folder / name


def write_program(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    path.chmod(0o755)
    return path


def python_program(path, source):
    return write_program(
        path, f"#!{sys.executable}\nimport json, os, signal, subprocess, sys, time\n{source}"
    )


class User:
    """Each method is a function of `plugin_driver.py`."""

    def __init__(self, home):
        self.home, self._qgis = home, Qgis(home, "plugin_driver.py")
        # Where pipx puts it, which is not on this QGIS's PATH.
        self.command = write_program(
            home / ".local" / "bin" / "aerialscan",
            f'#!/bin/sh\nPYTHONPATH={shlex.quote(str(ROOT))} exec {shlex.join(COMMAND)} "$@"\n',
        )

    def __getattr__(self, function):
        return lambda **arguments: self._qgis.call(function, **arguments)

    def close(self):
        self._qgis.close()

    def attempt(self, verb, **parameters):
        return self.run(verb=verb, parameters=parameters)

    def do(self, verb, **parameters):
        outcome = self.attempt(verb, **parameters)
        assert outcome["ok"] and not outcome["errors"], outcome
        return outcome

    def refusal(self, verb, **parameters):
        outcome = self.attempt(verb, **parameters)
        assert not outcome["ok"], outcome
        (error,) = outcome["errors"]
        assert "\n" not in error
        return error

    def received(self, verb, **parameters):
        """What a command is handed: its `arguments`, `input` and `environment`."""
        echo = "dict(arguments=sys.argv[1:], input=sys.stdin.read(), environment=dict(os.environ))"
        self.set_command(path=python_program(self.home / "echo", f"print(json.dumps({echo}))"))
        return json.loads(self.do(verb, **parameters, LOAD=False)["lines"][-1])
