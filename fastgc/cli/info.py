"""`fastgc info`."""

import platform

import click

from fastgc import __version__
from fastgc.cli.display import print_rows, spinner
from fastgc.cli.options import device_option

_LIBRARIES = (
    "torch",
    "numba",
    "numpy",
    "scipy",
    "scikit-learn",
    "polars",
    "triton",
    "cupy-cuda13x",
)


@click.command()
@device_option
def info(device: str) -> None:
    """Show versions, threads and the backend."""
    with spinner("Looking for a backend"):
        from fastgc.backends import choose_device, thread_count

        choice = choose_device(device)
    print_rows(
        [
            ("fastgc", __version__),
            ("Python", f"{platform.python_version()} on {platform.system()} {platform.machine()}"),
            *((library, _version(library)) for library in _LIBRARIES),
            ("Threads", str(thread_count())),
            ("Device", str(choice.device)),
            ("Backend", choice.backend),
            ("Reason", choice.reason),
        ]
    )


def _version(library: str) -> str:
    from importlib.metadata import distributions

    return next((each.version for each in distributions(name=library)), "not installed")
