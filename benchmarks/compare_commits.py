"""Run `fastgc bench suite` on two commits, list the regressions, and exit with 1 if there are any.

What follows `--` goes to the suite, as in `compare_commits.py main HEAD -- spmm --alone`.
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import click

ROOT = Path(__file__).resolve().parents[1]


def run_fastgc(tree: Path, *arguments: str | Path, **options: int) -> int:
    """The code in `tree`, whichever copy is installed. -P keeps the current folder's out."""
    paths = os.pathsep.join([str(tree), str(tree / "kernels")])
    command = [sys.executable, "-P", "-m", "fastgc", "bench", *arguments]
    return subprocess.run(command, env=os.environ | {"PYTHONPATH": paths}, **options).returncode


def git(*arguments: str | Path) -> None:
    if subprocess.run(["git", "-C", ROOT, *arguments], stdout=subprocess.DEVNULL).returncode:
        raise click.Abort


def measure(commit: str, results: Path, suite: tuple[str, ...]) -> None:
    tree = results.with_suffix("")
    git("worktree", "add", "--quiet", "--detach", tree, commit)
    try:
        click.echo(f"Running {commit}", err=True)
        # A failed case is in the results, so the status of the run is of no use here.
        run_fastgc(tree, "suite", *suite, "--json", results, stdout=subprocess.DEVNULL)
    finally:
        git("worktree", "remove", "--force", tree)
    if not results.exists():
        raise click.ClickException(f"{commit} gave no results.")


@click.command(help=__doc__)
@click.argument("old")
@click.argument("new")
@click.argument("suite", nargs=-1)
def main(old: str, new: str, suite: tuple[str, ...]) -> None:
    for commit in old, new:
        git("rev-parse", "--verify", "--end-of-options", f"{commit}^{{commit}}")
    with tempfile.TemporaryDirectory() as folder:
        paths = Path(folder, "old.json"), Path(folder, "new.json")
        for commit, path in zip((old, new), paths, strict=True):
            measure(commit, path, suite)
        sys.exit(run_fastgc(ROOT, "compare", *paths))


if __name__ == "__main__":
    main()
