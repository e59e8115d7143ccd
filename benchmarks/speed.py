"""Time whole commands on two cores: python -m benchmarks.speed [peer] [formats] [scale] [tiles] [shares]

All but `peer` use the fast models, with which the rest of the work shows most.
"""

import os
import statistics
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path
from time import perf_counter

import rasterio

from benchmarks import peer, scenes

AERIALSCAN = Path(sys.executable).with_name("aerialscan")
VERBS = ("cars", "segment")
_AGAIN = ("--model", "fast", "--overwrite")
# A child inherits its parent's peak memory, so commands are started from a small process.
_LAUNCH = """
import os, subprocess, sys, time
start = time.perf_counter()
_, status, usage = os.wait4(subprocess.Popen(sys.argv[1:], stdout=subprocess.DEVNULL).pid, 0)
print(time.perf_counter() - start, usage.ru_maxrss * 1024 / 1e6)
sys.exit(status != 0)
"""


@dataclass(frozen=True)
class Cost:
    seconds: float
    megabytes: float

    def __str__(self) -> str:
        return f"{self.seconds:6.2f} s {self.megabytes:5.0f} MB"

    def against(self, other: "Cost") -> str:
        time, memory = self.seconds / other.seconds, self.megabytes / other.megabytes
        return f"{self}  {time:.2f}× the time, {memory:.2f}× the memory"


def cost(command: list, runs: int = 1) -> Cost:
    """The median of some runs, each in an empty folder."""
    results = []
    for _ in range(runs):
        with tempfile.TemporaryDirectory(dir=scenes.WORK) as folder:
            done = subprocess.run(
                [sys.executable, "-c", _LAUNCH, *command], cwd=folder, capture_output=True, text=True
            )
        if done.returncode:
            sys.exit(done.stderr)
        results.append([float(word) for word in done.stdout.split()])
    return Cost(*map(statistics.median, zip(*results, strict=True)))


def scan(verb: str, scene: Path, model: str = "fast", runs: int = 1) -> Cost:
    return cost([AERIALSCAN, verb, scene, "-o", "./", "--model", model], runs)


def beside_peer() -> None:
    scene = scenes.of_100_mp()
    theirs = cost(peer.command(scene), 2)
    print(f"GeoDeep  {theirs}")
    runs = [(verb, tier, 3 if tier == "fast" else 1) for tier in ("fast", "large") for verb in VERBS]
    for verb, model, count in [*runs, ("cars", "alien-paper", 1)]:
        ours = scan(verb, scene, model, count)
        print(f"{verb:8} {model:12} {ours}  {theirs.seconds / ours.seconds:.2f}× as fast")
    print(f"--help   {cost([AERIALSCAN, '--help'], 9)}\n{peer.CAVEAT}")


def formats() -> None:
    for name, scene in scenes.in_formats().items():
        print(f"{name:12}", *(f"{verb} {scan(verb, scene)}" for verb in VERBS), sep="  ")


def at_scale() -> None:
    result = scenes.WORK / "result.gpkg"
    for verb in VERBS:
        small, large = (
            cost([AERIALSCAN, verb, scene(), "-o", result.with_stem(scene.__name__), *_AGAIN])
            for scene in (scenes.of_100_mp, scenes.of_1000_mp)
        )
        print(f"{verb:8} 100 MP {small}; 1,000 MP {large.against(small)}")
    for verb, *options in (("measure", "--grid", "250", "--overwrite"), ("preview", "-o", "a.png")):
        small, large = (
            cost([AERIALSCAN, verb, result.with_stem(scene.__name__), *options])
            for scene in (scenes.of_100_mp, scenes.of_1000_mp)
        )
        print(f"{verb:8} 100 MP {small}; 1,000 MP {large.against(small)}")


def many_tiles() -> None:
    for verb in VERBS:
        for output in ("./", "mosaic.gpkg"):
            few, many = (
                cost([AERIALSCAN, verb, scenes.tiles(side), "-o", output, *_AGAIN]) for side in (10_000, 1000)
            )
            print(f"{verb:8} -o {output:12} 10 files {few}; 1,000 files {many.against(few)}")


def shares() -> None:
    """Where one thread's time goes, beside the floor of decoding alone."""
    for verb in VERBS:
        subprocess.run([sys.executable, "-m", "benchmarks.shares", verb, scenes.of_100_mp()], check=True)
    start = perf_counter()
    with rasterio.Env(GDAL_CACHEMAX=32 << 20), rasterio.open(scenes.of_100_mp()) as file:
        for _, window in file.block_windows():
            file.read(window=window)
    print(f"decoding alone: {perf_counter() - start:.2f} s")


if __name__ == "__main__":
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:2])
    parts = {
        "peer": beside_peer,
        "formats": formats,
        "scale": at_scale,
        "tiles": many_tiles,
        "shares": shares,
    }
    for name in sys.argv[1:] or parts:
        parts[name]()
