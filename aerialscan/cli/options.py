"""Options that several verbs share."""

import logging
from collections.abc import Callable
from pathlib import Path

import click

from aerialscan.results.classes import MIN_AREA_M2

_log = logging.getLogger("aerialscan")


def _set_level(ctx: click.Context, option: click.Parameter, given: bool) -> None:
    if given:
        _log.setLevel(logging.ERROR if option.name == "quiet" else logging.INFO)


def is_quiet() -> bool:
    return _log.level >= logging.ERROR


def _parse_bands(ctx: click.Context, option: click.Parameter, text: str | None) -> tuple[int, ...] | None:
    try:
        return tuple(int(part) for part in text.split(",")) if text is not None else None
    except ValueError:
        raise click.BadParameter("give three band numbers, such as 3,2,1") from None


def together(*options: Callable) -> Callable:
    def decorate(command: Callable) -> Callable:
        for option in reversed(options):
            command = option(command)
        return command

    return decorate


loudness = together(
    click.option("-q", "--quiet", is_flag=True, expose_value=False, callback=_set_level, help="Only errors."),
    click.option(
        "-v", "--verbose", is_flag=True, expose_value=False, callback=_set_level, help="More detail."
    ),
)
as_json = click.option("--json", "as_json", is_flag=True, help="Print JSON lines, for scripts.")
overwrite = click.option("--overwrite", is_flag=True, help="Replace what an earlier run wrote.")
model = click.option(
    "--model", default="default", metavar="NAME_OR_PATH", help="large (the default), fast, or another."
)
threshold = click.option("--threshold", type=float, metavar="X", help="Another score limit than the model's.")
threads = click.option(
    "--threads", type=int, metavar="N", help="Default: the cores that this process may use."
)
reading = together(
    click.option("--crs", metavar="CRS", help="For files with coordinates but no CRS, such as EPSG:25832."),
    click.option("--gsd", type=float, metavar="METRES", help="The pixel size of files with no georeference."),
    click.option("--bands", metavar="R,G,B", callback=_parse_bands, help="Which bands to read."),
)
task = click.argument("task", type=click.Choice(["cars", "segment"]))
data = click.argument(
    "data", nargs=-1, required=True, type=click.Path(exists=True, file_okay=False, path_type=Path)
)

scenes = click.argument("scenes", nargs=-1, required=True, metavar="SCENE...")
min_area = click.option(
    "--min-area",
    type=click.FloatRange(min=0),
    default=MIN_AREA_M2,
    show_default=True,
    metavar="M2",
    help="Specks and pinholes below this ground area go to their surroundings.",
)
scanning = together(
    overwrite,
    click.option("--skip-existing", is_flag=True, help="Skip what is scanned already, to resume a run."),
    click.option("--preview", is_flag=True, help="Also draw NAME.preview.png beside each NAME.gpkg."),
    click.option("--flown", metavar="DATE", help="When the scenes were flown, for `coverage`: 2024-05-17."),
    click.option("--layer", metavar="NAME", help="The page or table to read, of a file that has several."),
    reading,
    click.option("--allow-coarse", is_flag=True, help="Scan pixels coarser than the model is reliable at."),
    click.option(
        "--aoi",
        metavar="FILE[:LAYER]|XMIN,YMIN,XMAX,YMAX",
        help="Scan only inside these polygons, or this box in the scene's CRS.",
    ),
    threads,
    click.option("--device", default="cpu", metavar="cpu|cuda|...", help="The onnxruntime provider."),
    click.option("--scheduler", metavar="ADDRESS", help="Run on this Dask cluster."),
    as_json,
    click.option("--progress", is_flag=True, help="Say `Progress: 42%` on standard error, for programs."),
    loudness,
)
one_model_scan = together(
    scenes,
    click.option(
        "-o",
        "--output",
        metavar="FILE.gpkg|DIR/|-",
        help="One mosaic, one file a scene, or GeoJSON lines. Default: scene.gpkg beside scene.tif.",
    ),
    model,
    threshold,
    scanning,
)
