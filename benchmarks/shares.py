"""The processor time of each stage of one scan: python -m benchmarks.shares cars|segment SCENE"""

import os
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable

spent: Counter[str] = Counter()


def charged(function: Callable, stage: str) -> Callable:
    def timed(*arguments: object) -> object:
        start = time.thread_time()
        try:
            return function(*arguments)
        finally:
            spent[stage] += time.thread_time() - start

    return timed


def main(verb: str, scene: str) -> None:
    os.environ["OPENBLAS_NUM_THREADS"] = "1"  # as the command does before it imports numpy
    import geopandas  # noqa: F401
    import pyogrio  # noqa: F401

    from aerialscan import cli
    from aerialscan.cli import scanning  # noqa: F401
    from aerialscan.imagery.mosaic import Mosaic
    from aerialscan.inference.model import Model
    from aerialscan.results.geopackage.writer import GeoPackage

    spent["start-up"] = time.process_time()
    for owner, name, stage in (
        (Mosaic, "read", "decoding"),
        (Model, "run", "network"),
        (GeoPackage, "write", "writing"),
    ):
        setattr(owner, name, charged(getattr(owner, name), stage))
    with tempfile.TemporaryDirectory() as folder, open(os.devnull, "w") as sys.stdout:
        cli.main(
            [verb, scene, "-o", f"{folder}/", "--threads", "1", "--model", "fast"], standalone_mode=False
        )
    total = time.process_time()
    spent["features and the rest"] = total - spent.total()
    stages = ", ".join(f"{stage} {seconds:.2f} s ({seconds / total:.0%})" for stage, seconds in spent.items())
    print(f"{verb}: {total:.2f} s of processor time: {stages}", file=sys.__stdout__)


if __name__ == "__main__":
    main(*sys.argv[1:])
