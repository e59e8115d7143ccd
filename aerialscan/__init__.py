"""Find cars, streets, sidewalks, parking and buildings in orthophotos."""

from importlib import import_module
from typing import TYPE_CHECKING

from aerialscan.errors import AerialscanError
from aerialscan.options import ScanOptions

if TYPE_CHECKING:
    from aerialscan.api.scans import find_cars, find_surfaces

__version__ = "0.3.0"
__all__ = ["AerialscanError", "ScanOptions", "find_cars", "find_surfaces"]

_MODULES = {"find_cars": "scans", "find_surfaces": "scans"}
"""The module of `aerialscan.api` that has each function, where it is not named after the function."""


def __getattr__(name: str) -> object:
    # On first use, so that `aerialscan --help` imports nothing heavy.
    if name in __all__:
        return getattr(import_module(f"aerialscan.api.{_MODULES.get(name, name)}"), name)
    raise AttributeError(f"module 'aerialscan' has no attribute {name!r}")
