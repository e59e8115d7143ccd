"""The `aerialscan` command. A verb imports what it needs only when it runs, so `--help` is instant."""

import atexit
import gc
import os

import click

from aerialscan import __version__
from aerialscan.cli import cars, compare, evaluate, measure, preview, segment, train
from aerialscan.errors import AerialscanError, UsageError


class _Verbs(click.Group):
    def invoke(self, ctx: click.Context) -> object:
        # Our own threads fill the cores, and OpenBLAS's would spin beside them.
        os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
        # Sweeping the libraries' objects at exit would take a tenth of a small scan's time.
        atexit.register(gc.freeze)
        try:
            return super().invoke(ctx)
        except AerialscanError as error:
            failure = click.ClickException(str(error))
            failure.exit_code = 2 if isinstance(error, UsageError) else 1  # type: ignore[misc]
            raise failure from None
        except BrokenPipeError:
            # The reader has all it wants. Python would complain once more when it flushes at exit.
            os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
            ctx.exit(0)
        except KeyboardInterrupt:
            click.echo("Interrupted", err=True)
            ctx.exit(130)


@click.group(cls=_Verbs, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(__version__)
def main() -> None:
    """Find cars, streets, sidewalks, parking and buildings in orthophotos."""


for _verb in (
    cars.cars,
    segment.segment,
    measure.measure,
    compare.compare,
    preview.preview,
    evaluate.evaluate,
    train.train,
):
    main.add_command(_verb)
