"""Ctrl-C and --checkpoint."""

from pathlib import Path

from click.testing import CliRunner

from fastgc.cli import main
from fastgc.models.training import Trainer


def test_ctrl_c_says_how_to_resume_and_leaves_no_output(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rows = (f"{node},{(node + step) % 40}\n" for node in range(40) for step in (1, 2))
    Path("edges.csv").write_text("source,target\n" + "".join(rows))
    command = ["cluster", "edges.csv", "-k", "3", "--epochs", "20", "-o", "out.csv"]
    epochs, train = [], Trainer._epoch

    def epoch(trainer):
        epochs.append(train(trainer))
        if len(epochs) == 15:
            raise KeyboardInterrupt

    monkeypatch.setattr(Trainer, "_epoch", epoch)
    stopped = CliRunner().invoke(main, [*command, "--checkpoint", "run.npz"])
    assert stopped.exit_code == 130
    assert stopped.stderr.endswith("Stopped. Run it again to resume from run.npz.\n")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["edges.csv", "run.npz"]
    resumed = CliRunner().invoke(
        main, [*command, "--checkpoint", "run.npz", "--save-model", "m.npz"]
    )
    assert (resumed.exit_code, len(epochs)) == (0, 25)
