"""Building change and turnover on real imagery: python -m benchmarks.changes [DATA] [--keep FOLDER]

With --keep, the images and scans stay in that folder and are reused, so empty it when a model changes.
"""

import argparse
import logging
import tempfile
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from itertools import pairwise
from pathlib import Path

import numpy as np
import pyogrio
import shapely
from geopandas import GeoDataFrame

from aerialscan.analysis.dates.stays import turnover_between
from aerialscan.analysis.inputs.results import Findings, open_result, read_findings
from aerialscan.api.compare import compare
from aerialscan.api.scans import write_cars, write_surfaces
from aerialscan.results.contract import CHANGES, SURFACES
from benchmarks.analysis_accuracy import SEQUENCES, Frame, image_shift_px, true_stays_px
from benchmarks.copies import Photo
from benchmarks.edits import Editor, Roof, ground_of, read_labels, roofs_of

FLIGHTS = (
    ("koping2020", "koping2022", "koping"),
    ("stockholm1-2019", "stockholm1"),
    ("nassjo2021", "nassjo"),
    ("stockholm3-2019", "stockholm3"),
)
REAL_CHANGES = {  # model-labelled: by the later image, a pixel in each reported roof that did come or go
    "koping2022": [(650, 1230)],  # marquees
    "koping": [(650, 1230)],  # the same, gone
    "stockholm1": [(243, 640), (574, 65)],  # an extension, and a covered pool
    "nassjo": [(66, 149)],  # site huts
}
VAL = ("akersberga", "goteborg", "sala", "uppsala", "ystad")
WITH_CARS = (
    *(f"sweden/val/{name}" for name in VAL),
    *(f"sweden/train/{name}" for name in ("koping", "lulea", "malmo", "vasteras")),
    "cambridge-harvard/val/harvard-b",
)
_DONORS = (
    "val/akersberga",
    "train/bankeryd",
    "train/bjarred",
    "train/hollviken",
    "train/jonstorp",
    "train/viken",
)
_LAWNS, _PAVING = ("stockholm1", "stockholm3"), "nassjo"
_SEEDS = {"bare cut-outs": (0, 1), "with shadows": (2, 3)}
_FOUND_SHARE = 0.5
_DRAWS = 5


def segmented(image: Path) -> Path:
    result = image.with_suffix(".segment.gpkg")
    if not result.exists():
        write_surfaces(image, result, model="large", threads=1)
    return result


def cars_of(image: Path, like: Findings | None = None) -> Findings:
    result = image.with_suffix(".cars.gpkg")
    if not result.exists():
        write_cars(image, result, model="fast", threads=1)
    return read_findings(open_result(result), like.plane if like else None)


def changes_of(before: Path, after: Path) -> GeoDataFrame:
    with tempfile.TemporaryDirectory() as scratch:
        output = compare([segmented(before), segmented(after)], Path(scratch, "changes.gpkg"))["output"]
        return pyogrio.read_dataframe(output, layer=CHANGES.name)


def roof_m2(image: Path) -> float:
    roofs = pyogrio.read_dataframe(segmented(image), layer=SURFACES.name, where="class = 'building'")
    return roofs["area_m2"].sum()


def repeat_flights(sweden: Path, work: Path) -> None:
    """All that is reported is false, unless it is among the real changes."""
    totals_m2 = np.zeros(3)
    for names in FLIGHTS:
        latest = Photo.read(sweden / "train" / f"{names[-1]}.tif")
        photos = (latest._replace(rgb=Photo.read(sweden / "train" / f"{name}.tif").rgb) for name in names)
        images = [photo.save(work / f"{name}.tif") for name, photo in zip(names, photos, strict=True)]
        for before, after in pairwise(images):
            changes = changes_of(before, after)
            real = shapely.MultiPoint([latest.transform @ at for at in REAL_CHANGES.get(after.stem, ())])
            is_real = changes.intersects(real)
            areas_m2 = roof_m2(after), changes["area_m2"][is_real].sum(), changes["area_m2"][~is_real].sum()
            print(_false_change(f"{before.stem} to {after.stem}", *areas_m2))
            totals_m2 += areas_m2
    print(_false_change("all repeat flights", *totals_m2))


def disguised_copies(sweden: Path, work: Path) -> None:
    totals_m2 = np.zeros(3)
    for name in VAL:
        photo = Photo.read(sweden / "val" / f"{name}.tif")
        image, copy = photo.save(work / f"{name}.tif"), photo.disguised().save(work / f"{name}-disguised.tif")
        areas_m2 = roof_m2(image), 0, changes_of(image, copy)["area_m2"].sum()
        print(_false_change(f"{name} to its disguised copy", *areas_m2))
        totals_m2 += areas_m2
    print(_false_change("all disguised copies", *totals_m2))


def _false_change(name: str, roofs_m2: float, real_m2: float, false_m2: float) -> str:
    share = false_m2 / roofs_m2
    return f"{name}: {roofs_m2:,.0f} m2 of roof, {real_m2:.0f} real, {false_m2:.0f} false ({share:.1%})"


@cache
def _materials(sweden: Path) -> tuple[list[Roof], list[np.ndarray]]:
    grounds = [ground_of(sweden / "train" / f"{name}.tif") for name in (*_LAWNS, _PAVING)]
    return roofs_of([sweden / f"{name}.tif" for name in _DONORS]), grounds


def edited(sweden: Path, name: str, seed: int, work: Path) -> tuple[Path, GeoDataFrame]:
    """A copy of an image with roofs pasted in and painted out, and those roofs."""
    image = work / f"{name}-edited{seed}.tif"
    truth = image.with_suffix(".edits.gpkg")
    if not truth.exists():
        source, shadows = sweden / "train" / f"{name}.tif", seed in _SEEDS["with shadows"]
        donors, grounds = _materials(sweden)
        grounds = grounds[: len(_LAWNS)] if shadows else grounds
        editor = Editor(Photo.read(source), read_labels(source), donors, grounds, seed, shadows)
        editor.edit()
        editor.photo.save(image)
        pyogrio.write_dataframe(GeoDataFrame(editor.edits, geometry="shape", crs=editor.photo.crs), truth)
    return image, pyogrio.read_dataframe(truth)


def edited_roofs(sweden: Path, work: Path) -> None:
    """The edited latest flight against the real flight before it, so that lean and light differ too."""
    for style, seeds in _SEEDS.items():
        for *_, earlier, name in FLIGHTS:
            found: Counter[str] = Counter()
            made: Counter[str] = Counter()
            for seed in seeds:
                image, edits = edited(sweden, name, seed, work)
                changes = changes_of(work / f"{earlier}.tif", image)
                for edit in edits.itertuples():
                    shared = changes[changes["change"] == edit.change].intersection(edit.geometry).area.sum()
                    made[f"{edit.kind} {edit.change}"] += 1
                    found[f"{edit.kind} {edit.change}"] += int(shared >= _FOUND_SHARE * edit.geometry.area)
            print(
                f"{style}, {name}:", ", ".join(f"{kind} {found[kind]}/{made[kind]}" for kind in sorted(made))
            )


def _copies(data: Path, work: Path, kind: str) -> Iterator[tuple[Findings, Findings]]:
    for name in WITH_CARS:
        photo, stem = Photo.read(data / "surfaces" / f"{name}.tif"), Path(name).name
        before = cars_of(photo.save(work / f"{stem}.tif"))
        yield before, cars_of(getattr(photo, kind)().save(work / f"{stem}-{kind}.tif"), before)


def _new_cars(before: Findings, after: Findings) -> tuple[int, int, int, int]:
    """The new ones among the comparable cars, and those. Then the same of all cars."""
    turnover = turnover_between(before, after)
    new = turnover.earlier < 0
    return (new & turnover.comparable).sum(), turnover.comparable.sum(), new.sum(), len(new)


def turnover_of_copies(data: Path, work: Path) -> None:
    for kind in ("resampled", "disguised"):
        pairs = list(_copies(data, work, kind))
        counts = np.array([_new_cars(*each) for pair in pairs for each in (pair, pair[::-1])])
        new, sure, all_new, cars = counts.sum(0)
        print(
            f"turnover of {kind} copies, both ways: {new} of {sure} sure cars ({new / sure:.1%}), at worst "
            f"{(counts[:, 0] / counts[:, 1]).max():.1%}; of all {cars} cars {all_new / cars:.1%}, at worst "
            f"{(counts[:, 2] / counts[:, 3]).max():.1%}"
        )
    random = np.random.default_rng(0)
    for share in (0.1, 0.3, 0.6):
        # A car that is taken from the earlier result has arrived since.
        thinned = [
            (
                replace(before, cars=before.cars[random.random(len(before.cars)) >= share]),
                after,
                len(before.cars),
            )
            for before, after in pairs * _DRAWS
        ]
        new, sure, *_ = np.sum([_new_cars(before, after) for before, after, _ in thinned], axis=0)
        taken = 1 - sum(len(before.cars) for before, *_ in thinned) / sum(count for *_, count in thinned)
        print(f"turnover with {taken:.1%} of the earlier cars taken away: {new / sure:.1%}")


def turnover_of_sequences(data: Path, work: Path) -> None:
    for split, sequence in SEQUENCES:
        images = sorted((data / "cars" / "kit-ais" / split).glob(f"{sequence}__*.tif"))
        counts = []
        for before, after in pairwise(Frame(image, work) for image in images):
            earlier = read_findings(open_result(before.result))
            new, sure, *_ = _new_cars(earlier, read_findings(open_result(after.result), earlier.plane))
            stayed = true_stays_px(before, after, image_shift_px(before, after))
            counts.append((new, sure, len(stayed), len(after.cars_px)))
        new, sure, stayed, labelled = np.sum(counts, axis=0)
        print(f"{sequence}: {new / sure:.0%} of {sure}, truly {1 - stayed / labelled:.0%} of {labelled}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", nargs="?", type=Path, default=Path(__file__).parents[2] / "shared" / "data")
    parser.add_argument("--keep", type=Path, metavar="FOLDER")
    given = parser.parse_args()
    logging.getLogger("aerialscan").setLevel(logging.ERROR)
    with tempfile.TemporaryDirectory() as scratch:
        work = given.keep or Path(scratch)
        work.mkdir(parents=True, exist_ok=True)
        for on_roofs in (repeat_flights, edited_roofs, disguised_copies):
            on_roofs(given.data / "surfaces" / "sweden", work)
        for on_cars in (turnover_of_copies, turnover_of_sequences):
            on_cars(given.data, work)


if __name__ == "__main__":
    main()
