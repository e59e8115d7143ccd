"""Find cars, streets, sidewalks, parking and buildings in orthophotos."""

from importlib import import_module
from typing import TYPE_CHECKING

from aerialscan.errors import AerialscanError
from aerialscan.options import ScanOptions

if TYPE_CHECKING:
    from aerialscan.api.scans import find_cars, find_surfaces

__version__ = "0.2.0"
__all__ = ["AerialscanError", "ScanOptions", "find_cars", "find_surfaces"]


def __getattr__(name: str) -> object:
    # On first use, so that `aerialscan --help` imports nothing heavy.
    if name in __all__:
        return getattr(import_module("aerialscan.api.scans"), name)
    raise AttributeError(f"module 'aerialscan' has no attribute {name!r}")
