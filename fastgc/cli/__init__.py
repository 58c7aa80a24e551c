"""The `fastgc` command.

No module here imports a numerical library at the top, so that help and usage errors are instant.
"""

import signal
from importlib import import_module
from typing import Any, NoReturn

import click

from fastgc import __version__
from fastgc.cli.launch import launched_rank

# Each is defined under its own name, in the module of that name.
_COMMANDS = ["cluster", "demo", "evaluate", "plot", "bench", "profile", "convert", "info"]


class _Commands(click.Group):
    """Loads a command when it is needed, and reports bad input in one line with no traceback."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return _COMMANDS

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _COMMANDS:
            return None
        return getattr(import_module(f"fastgc.cli.{cmd_name}"), cmd_name)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except click.UsageError as error:
            command = (error.ctx or ctx).command_path
            _fail(f"{error.format_message()} See '{command} --help'.", error.exit_code)
        except KeyboardInterrupt as stop:
            click.echo(" ".join(["\nStopped.", *getattr(stop, "__notes__", [])]), err=True)
            raise click.exceptions.Exit(128 + signal.SIGINT) from None
        except BrokenPipeError:
            raise  # click ends quietly when the reader of a pipe has gone.
        except (ValueError, TypeError, OSError, ModuleNotFoundError) as error:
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
    cls=_Commands,
    context_settings={"help_option_names": ["-h", "--help"]},
)
@click.version_option(__version__, prog_name="fastgc")
@click.pass_context
def main(context: click.Context) -> None:
    """Cluster the nodes of an attributed graph. To see it work, run `fastgc demo`."""
    if launched_rank() is not None and context.invoked_subcommand != "cluster":
        _fail(f"`fastgc {context.invoked_subcommand}` runs in one process. Leave torchrun out.", 2)
