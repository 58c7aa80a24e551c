"""Check fastgc on a real GPU: its tests, then every benchmark that has a target.

It runs from a bare checkout in under ten minutes, carries on past a failure, and writes one JSON
file. It exits with 1 if anything failed or gave a wrong answer; a missed target is only reported.
"""

import argparse
import json
import os
import signal
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[1]
IMPORT_PATH = [str(ROOT), str(ROOT / "kernels")]

# Each stage is a module of benchmarks/gpu, with its seconds. Time left over goes to the next.
STAGES = {
    "machine": 25,
    "tests": 190,
    "spmm": 70,
    "fits": 90,
    "tiled_loss": 120,
    "tiled_memory": 65,
}
GRACE_SECONDS = 5
LOG_CHARACTERS = 30_000
FAILURES = ("failed", "wrong")


def main() -> int:
    options = parse_arguments()
    sys.path[:0] = IMPORT_PATH
    if options.worker:
        work(options)
        return 0
    if not options.rehearse and not import_module("torch").cuda.is_available():
        sys.exit("torch finds no GPU. To try this script on the CPU, add --rehearse.")

    report: dict[str, Any] = {"rehearsal": options.rehearse, "stages": {}}
    deadline = time.monotonic() + sum(STAGES[name] for name in STAGES if name not in options.only)
    for name in options.only:
        deadline += STAGES[name]
        print(f"Running {name}", flush=True)
        command = [sys.executable, __file__, "--only", name, "--data", str(options.data.resolve())]
        command += ["--rehearse"] * options.rehearse
        report["stages"][name] = run_stage(command, deadline - time.monotonic(), options.rehearse)
        records = [each for stage in report["stages"].values() for each in stage["records"]]
        report["passed"] = not any(each["status"] in FAILURES for each in records)
        options.out.parent.mkdir(parents=True, exist_ok=True)
        options.out.write_text(json.dumps(report, indent=1), encoding="utf-8")
    print(table(report))
    print(f"{'Passed' if report['passed'] else 'FAILED'}. The details are in {options.out}.")
    return 0 if report["passed"] else 1


def parse_arguments() -> argparse.Namespace:
    beside = ROOT.parent / "shared" / "data"
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default=Path("gpu-check.json"), help="the JSON file")
    parser.add_argument(
        "--data",
        type=Path,
        default=beside if beside.is_dir() else ROOT / "data",
        help="the folder of real graphs; missing ones are skipped (default: %(default)s)",
    )
    parser.add_argument("--only", nargs="+", choices=STAGES, default=STAGES, help="stages to run")
    parser.add_argument("--rehearse", action="store_true", help="use tiny sizes and the CPU")
    parser.add_argument("--worker", type=Path, help=argparse.SUPPRESS)
    return parser.parse_args()


def work(options: argparse.Namespace) -> None:
    """Run one stage, saving each record at once so that a crash loses none."""
    from benchmarks.gpu.records import Setup

    stage = import_module(f"benchmarks.gpu.{options.only[0]}")
    with options.worker.open("w", encoding="utf-8") as file:
        for record in stage.run(Setup(options.data, options.rehearse)):
            print(json.dumps(record), file=file, flush=True)


def run_stage(command: list[str], seconds: float, hide_gpu: bool = False) -> dict[str, Any]:
    """Run a worker in a process group of its own, and gather whatever it leaves."""
    paths = [*IMPORT_PATH, *filter(None, [os.environ.get("PYTHONPATH")])]
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(paths), "PYTHONUNBUFFERED": "1"}
    if hide_gpu:
        environment["CUDA_VISIBLE_DEVICES"] = ""
    start = time.monotonic()
    with tempfile.TemporaryDirectory() as folder:
        saved, log = Path(folder, "records"), Path(folder, "log")
        saved.touch()
        with log.open("wb") as output:
            worker = subprocess.Popen(
                [*command, "--worker", str(saved)],
                stdout=output,
                stderr=output,
                cwd=ROOT,
                env=environment,
                start_new_session=True,
            )
            problem = wait_for(worker, seconds)
        # What follows the last newline is a record that was cut short.
        lines = saved.read_text("utf-8").split("\n")[:-1]
        records = [json.loads(line, parse_constant=str) for line in lines]  # JSON has no NaN.
        tail = log.read_text("utf-8", "replace")[-LOG_CHARACTERS:]
    if problem:
        records.append({"case": "the stage", "status": "failed", "note": problem})
    return {"seconds": round(time.monotonic() - start, 1), "records": records, "log": tail}


def wait_for(worker: subprocess.Popen[bytes], seconds: float) -> str | None:
    """What went wrong, if anything. No process of the worker's outlives this."""
    try:
        status = worker.wait(seconds)
    except subprocess.TimeoutExpired:
        os.killpg(worker.pid, signal.SIGINT)  # pytest then prints the failures so far.
        with suppress(subprocess.TimeoutExpired):
            worker.wait(GRACE_SECONDS)
        return f"stopped at its limit of {seconds:.0f} s"
    finally:
        with suppress(ProcessLookupError):
            os.killpg(worker.pid, signal.SIGKILL)
        worker.wait()
    return f"exited with status {status}" if status else None


def table(report: dict[str, Any]) -> str:
    """A line for each record that has a target or a note."""
    lines = (
        ["", "A rehearsal on the CPU: the figures mean nothing."] if report["rehearsal"] else [""]
    )
    for name, stage in report["stages"].items():
        for record in stage["records"]:
            outcome, remark = record["status"], record.get("note", "")
            if "target" in record:
                remark = f"{record['measured']:.3g} {record['unit']}, target {record['target']}"
                if outcome == "ok":
                    outcome = "met" if record["met"] else "missed"
            if remark:
                lines.append(f"{name:13}{record['case']:36}{outcome:8}{remark[:90]}")
    return "\n".join(lines)


if __name__ == "__main__":
    sys.exit(main())
