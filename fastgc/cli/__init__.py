"""The `fastgc` command.

No module here imports a numerical library at the top, so that help and usage errors are instant.
"""

from typing import Any, NoReturn

import click

from fastgc import __version__
from fastgc.cli.cluster import cluster
from fastgc.cli.demo import demo
from fastgc.cli.info import info


class _OneLineErrors(click.Group):
    """Reports bad input in one line, without a traceback or a usage text."""

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except click.UsageError as error:
            command = (error.ctx or ctx).command_path
            _fail(f"{error.format_message()} See '{command} --help'.", error.exit_code)
        except BrokenPipeError:
            raise  # click ends quietly when the reader of a pipe has gone.
        except (ValueError, TypeError, OSError) as error:
            _fail(str(error))
        except MemoryError:
            _fail("Out of memory. Use fewer relations or features.")
        except RuntimeError as error:
            if type(error).__name__ != "OutOfMemoryError":  # Torch's, which is not imported here.
                raise
            _fail(str(error))


def _fail(message: str, exit_code: int = 1) -> NoReturn:
    click.echo(f"Error: {' '.join(message.splitlines())}", err=True)
    raise click.exceptions.Exit(exit_code)


@click.group(
    "fastgc",
    cls=_OneLineErrors,
    commands=[cluster, demo, info],
    context_settings={"help_option_names": ["-h", "--help"]},
)
@click.version_option(__version__, prog_name="fastgc")
def main() -> None:
    """Cluster the nodes of an attributed graph. To see it work, run `fastgc demo`."""
