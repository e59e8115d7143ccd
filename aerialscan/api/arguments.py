"""Checks of the arguments that several functions take."""

import os
from pathlib import Path

from aerialscan.errors import UsageError
from aerialscan.options import refuse_address


def as_path(given: object, name: str) -> Path:
    if not isinstance(given, str | os.PathLike) or "\0" in os.fsdecode(given):
        raise UsageError(f"{name} is the path of a file, which this {type(given).__name__} is not")
    refuse_address(given)
    return Path(os.fsdecode(given))
