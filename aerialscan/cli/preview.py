from pathlib import Path
from typing import Any

import click

from aerialscan.cli import options
from aerialscan.pictures.request import LAYERS, SIZE_PX


def _listed(kind: type, example: str) -> Any:
    def parse(ctx: click.Context, option: click.Parameter, text: str | None) -> tuple | None:
        try:
            return None if text is None else tuple(kind(part) for part in text.replace(",", " ").split())
        except ValueError:
            raise click.BadParameter(f"give numbers with commas between them, such as {example}") from None

    return parse


@click.command()
@click.argument("result", metavar="RESULT.gpkg", type=click.Path(path_type=Path))
@click.option(
    "-o", "--output", required=True, metavar="OUT.png", type=click.Path(path_type=Path), help="The picture."
)
@options.overwrite
@click.option(
    "--image",
    multiple=True,
    metavar="SCENE",
    help="Other imagery than was scanned. May be a folder, or repeated.",
)
@click.option("--no-imagery", is_flag=True, help="Draw the results alone.")
@click.option(
    "--bbox",
    metavar="XMIN,YMIN,XMAX,YMAX",
    callback=_listed(float, "680100,5151200,680400,5151400"),
    help="Only this part, in the result's CRS.",
)
@click.option(
    "--layers",
    default="",
    metavar="NAME,...",
    callback=_listed(str, ""),
    help=f"Only these of {', '.join(map(str, LAYERS))}.",
)
@click.option("--size", default=SIZE_PX, show_default=True, metavar="PIXELS", help="The map's longer side.")
@click.option("--title", metavar="TEXT", help="Default: the result's name.")
@click.option("--bands", metavar="R,G,B", callback=_listed(int, "3,2,1"), help="Default: those scanned.")
@click.option("--crs", metavar="CRS", help="For imagery without a CRS. Default: the result's.")
@click.option("--gsd", type=float, metavar="METRES", help="For a result with neither CRS nor coverage.")
@options.loudness
def preview(result: Path, output: Path, image: tuple[str, ...], **given: Any) -> None:
    """Draw a result as a PNG, with legend, scale bar and totals.

    The imagery beneath it is that which was scanned. Prints the path of the picture.
    """
    from aerialscan.api.preview import preview

    preview(result, output, image=image or None, **given)
    click.echo(output)
