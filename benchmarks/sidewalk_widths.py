"""Sidewalk widths and shares against labelled masks: python -m benchmarks.sidewalk_widths FOLDER...

Each folder holds images with their masks, such as `surfaces/cambridge-harvard/val`. The true widths are
counted in the mask's pixels. With --keep, the scans stay in that folder and are reused.
"""

import argparse
import logging
import tempfile
from pathlib import Path

import numpy as np
import pandas
import rasterio
import shapely
from rasterio import features
from scipy import ndimage
from shapely.ops import substring

import aerialscan
from aerialscan.analysis.inputs.plane import Plane
from aerialscan.analysis.inputs.results import Findings, open_result, read_findings
from aerialscan.analysis.sidewalks.beside_kerbs import sidewalks_beside
from aerialscan.analysis.sidewalks.footways import footways_layer
from aerialscan.analysis.streets.outlines import Stations, left_of, rings_of
from aerialscan.results.classes import NO_IMAGERY, STANDARD, Role

(SIDEWALK,), (STREET,) = STANDARD.values_with(Role.SIDEWALK), STANDARD.values_with(Role.STREET)
_KERB_M = 30
_SAMPLE_M = 0.05
_VERGE_M, _WIDEST_M = 6, 15
_BAND_M = 0.3
"""Some masks leave a band along each border unknown. It is shared out between its two sides."""
_STANDARD_M = 1.5
_CLASSES_M = (0, 1.5, 2, 3, np.inf)


class Mask:
    """A labelled mask, read at points on a scan's plane."""

    def __init__(self, path: Path, plane: Plane) -> None:
        with rasterio.open(path) as file:
            self._values, self._transform, self._plane = file.read(1), file.transform, plane
        corners = shapely.points([self._transform @ corner for corner in ((0, 0), (1, 0))])
        pixel_m = shapely.distance(*plane.to_metres(corners))
        distance_px, nearest = ndimage.distance_transform_edt(self._values == NO_IMAGERY, return_indices=True)
        is_wide = ndimage.binary_dilation(
            distance_px * pixel_m > _BAND_M, iterations=1 + round(_BAND_M / pixel_m)
        )
        self._values = np.where(is_wide, self._values, self._values[*nearest])

    def kerbs(self) -> np.ndarray:
        """The outlines of the streets in short pieces, each with its street on the left."""
        inside = self._values == STREET
        found = features.shapes(inside.view(np.uint8), inside, transform=self._transform)
        streets = self._plane.to_metres(np.array([shapely.geometry.shape(shape) for shape, _ in found]))
        pieces = [
            substring(ring, start, start + _KERB_M)
            for ring in rings_of(shapely.simplify(streets, 0.5))
            for start in np.arange(0, ring.length - _KERB_M / 2, _KERB_M)
        ]
        return np.array(pieces, object)

    def sections(self, start: np.ndarray, direction: np.ndarray, length_m: float) -> np.ndarray:
        """The values along rays, as (ray, sample)."""
        ends = shapely.linestrings(np.stack([start, start + direction * length_m], 1))
        on_map = shapely.get_coordinates(self._plane.to_map(ends))
        pixels = np.transpose(~self._transform @ tuple(on_map.T)).reshape(-1, 2, 2, 1)
        share = np.arange(0, length_m, _SAMPLE_M) / length_m
        column, row = (pixels[:, 0] * (1 - share) + pixels[:, 1] * share - 0.5).transpose(1, 0, 2)
        return ndimage.map_coordinates(self._values, [row, column], order=0, cval=NO_IMAGERY)


def run_width_m(is_sidewalk: np.ndarray, sample: np.ndarray) -> np.ndarray:
    """Of the run of sidewalk that holds each ray's given sample. NaN if it fills the ray to an end."""
    run = np.cumsum(np.diff(is_sidewalk, axis=1, prepend=False), axis=1)
    own = (run == np.take_along_axis(run, sample[:, None], 1)) & is_sidewalk
    return np.where(own.any(1) & ~own[:, 0] & ~own[:, -1], own.sum(1) * _SAMPLE_M, np.nan)


def kerb_rows(mask: Mask, findings: Findings) -> pandas.DataFrame:
    """A row for each piece of labelled kerb."""
    kerbs = mask.kerbs()
    if not len(kerbs):
        return pandas.DataFrame()
    stations = Stations.along(kerbs, 1)
    away = -left_of(stations.ahead)
    values = mask.sections(stations.xy - away, away, 1 + _VERGE_M + _WIDEST_M)
    near = values[:, : round((1 + _VERGE_M) / _SAMPLE_M)]
    has_sidewalk = (near == SIDEWALK).any(1)
    sections = pandas.DataFrame(
        {
            "true_share": np.where(has_sidewalk | (near != NO_IMAGERY).all(1), has_sidewalk, np.nan),
            "true_m": np.where(
                has_sidewalk, run_width_m(values == SIDEWALK, (near == SIDEWALK).argmax(1)), np.nan
            ),
        }
    ).groupby(stations.line)
    is_known = sections.count().div(sections.size(), axis=0) >= 0.5
    true = sections.agg({"true_share": "mean", "true_m": "median"}).where(is_known)
    found = sidewalks_beside(kerbs, np.zeros(len(kerbs), bool), findings)
    found_m = found["sidewalk_m"].where(found["sidewalk_m"] > 0)
    return true.assign(found_m=found_m, share=found["sidewalk_share"], length_m=shapely.length(kerbs))


def footway_rows(mask: Mask, findings: Findings) -> pandas.DataFrame:
    """A row for each sidewalk of `footways` that runs on a labelled one for at least half its length."""
    frame = footways_layer(findings).layer.frame.query("kind == 'sidewalk' and length_m >= 10")
    if frame.empty:
        return pandas.DataFrame()
    stations = Stations.along(findings.plane.to_metres(frame.geometry.to_numpy()), 1)
    across = left_of(stations.ahead)
    is_sidewalk = mask.sections(stations.xy - across * _WIDEST_M / 2, across, _WIDEST_M) == SIDEWALK
    off_m = np.abs(np.arange(is_sidewalk.shape[1]) * _SAMPLE_M - _WIDEST_M / 2)
    nearest = np.where(is_sidewalk, off_m, np.inf).argmin(1)
    true_m = pandas.Series(np.where(off_m[nearest] <= 1, run_width_m(is_sidewalk, nearest), np.nan))
    by_line = true_m.groupby(stations.line)
    true_m = by_line.median().where(by_line.count() >= by_line.size() / 2)
    three_metres = [by_line.shift(metres) for metres in (-1, 0, 1)]
    true_narrowest_m = pandas.Series(np.max(three_metres, axis=0)).groupby(stations.line).min()
    rows = frame[["width_m", "narrowest_m", "length_m"]].reset_index(drop=True)
    return rows.assign(
        true_m=true_m, found_m=rows["width_m"], true_narrowest_m=true_narrowest_m.where(true_m > 0)
    )


def print_widths(name: str, rows: pandas.DataFrame) -> None:
    rows = rows.dropna(subset=["true_m", "found_m"])
    classes = rows.groupby(pandas.cut(rows["true_m"], _CLASSES_M, right=False), observed=True)
    for label, some in [(name, rows), *((f"  truly {widths} m", some) for widths, some in classes)]:
        error_m = some["found_m"] - some["true_m"]
        print(
            f"{label:24} {len(some):4} lines, {some['length_m'].sum():6.0f} m: "
            f"bias {np.average(error_m, weights=some['length_m']):+.2f} m (median {error_m.median():+.2f}), "
            f"half within {error_m.abs().median():.2f}, nine in ten within {error_m.abs().quantile(0.9):.2f}"
        )
    is_narrow, fails = rows["true_m"] < _STANDARD_M, rows["found_m"] < _STANDARD_M
    print(
        f"  of {is_narrow.sum()} truly under {_STANDARD_M} m, {(is_narrow & fails).sum()} are found so; "
        f"so are {(~is_narrow & fails).sum()} wider ones"
    )


def print_shares(rows: pandas.DataFrame) -> None:
    rows = rows.dropna(subset=["true_share", "share"])
    agree = (rows["share"] >= 0.5) == (rows["true_share"] >= 0.5)
    print(
        f"sidewalk_share: {rows['share'].mean():.2f} against {rows['true_share'].mean():.2f} labelled, "
        f"on the same side of a half for {agree.mean():.0%} of {len(rows)} pieces of kerb"
    )


def compared(folder: Path, model: str, work: Path) -> tuple[pandas.DataFrame, pandas.DataFrame]:
    kerbs, footways = [], []
    for image in sorted(path for path in folder.glob("*.tif") if len(path.suffixes) == 1):
        masks = [image.with_suffix(suffix) for suffix in (".model.tif", ".mask.tif")]
        if not (labelled := next(filter(Path.exists, masks), None)):
            continue
        result = work / f"{image.stem}.{Path(model).stem}.gpkg"
        if not result.exists():
            aerialscan.write_surfaces(image, result, model=model, threads=1)
        findings = read_findings(open_result(result))
        mask = Mask(labelled, findings.plane)
        kerbs.append(kerb_rows(mask, findings))
        footways.append(footway_rows(mask, findings))
    return pandas.concat(kerbs, ignore_index=True), pandas.concat(footways, ignore_index=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="+", type=Path, metavar="FOLDER")
    parser.add_argument("--model", default="large")
    parser.add_argument("--keep", type=Path, metavar="FOLDER")
    given = parser.parse_args()
    logging.getLogger("aerialscan").setLevel(logging.ERROR)
    with tempfile.TemporaryDirectory() as scratch:
        for folder in given.folders:
            kerbs, footways = compared(folder, given.model, given.keep or Path(scratch))
            print(f"\n{folder.parent.name}/{folder.name}")
            print_widths("kerbs.sidewalk_m", kerbs)
            print_widths("footways.width_m", footways)
            narrowest = footways.assign(true_m=footways["true_narrowest_m"], found_m=footways["narrowest_m"])
            print_widths("footways.narrowest_m", narrowest)
            print_shares(kerbs)


if __name__ == "__main__":
    main()
