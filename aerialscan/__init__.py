"""Find cars, streets, sidewalks, parking and buildings in orthophotos."""

from importlib import import_module
from typing import TYPE_CHECKING

from aerialscan.errors import AerialscanError
from aerialscan.options import ScanOptions

if TYPE_CHECKING:
    from aerialscan.api.compare import compare
    from aerialscan.api.evaluate import evaluate
    from aerialscan.api.export import export
    from aerialscan.api.measure import measure
    from aerialscan.api.preview import preview
    from aerialscan.api.report import report
    from aerialscan.api.review import review
    from aerialscan.api.scan import scan
    from aerialscan.api.scans import find_cars, find_surface_layers, find_surfaces, write_cars, write_surfaces
    from aerialscan.api.train import train

__version__ = "0.5.0"
__all__ = [
    "AerialscanError",
    "ScanOptions",
    "compare",
    "evaluate",
    "export",
    "find_cars",
    "find_surface_layers",
    "find_surfaces",
    "measure",
    "preview",
    "report",
    "review",
    "scan",
    "train",
    "write_cars",
    "write_surfaces",
]


def __getattr__(name: str) -> object:
    # On first use, so that `aerialscan --help` imports nothing heavy.
    if name in __all__:
        module = "scans" if name.startswith(("find_", "write_")) else name
        return getattr(import_module(f"aerialscan.api.{module}"), name)
    raise AttributeError(f"module 'aerialscan' has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
