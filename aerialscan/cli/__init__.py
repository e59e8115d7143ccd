"""The `aerialscan` command. A verb imports what it needs only when it runs, so `--help` is instant."""

import click

from aerialscan import __version__
from aerialscan.cli import (
    cars,
    compare,
    evaluate,
    export,
    measure,
    preview,
    report,
    review,
    scan,
    segment,
    train,
)
from aerialscan.cli.group import Verbs


@click.group(cls=Verbs, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(__version__)
def main() -> None:
    """Find cars, streets, sidewalks, parking and buildings in orthophotos."""


for _verb in (
    scan.scan,
    cars.cars,
    segment.segment,
    measure.measure,
    compare.compare,
    preview.preview,
    review.review,
    report.report,
    export.export,
    evaluate.evaluate,
    train.train,
):
    main.add_command(_verb)
