"""Threads, signals, forks and the command."""

import multiprocessing
import os
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from support import COMMAND, ROOT, command

import opsplit

posix = pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals or fork")
PATIENCE = 60


def gated_system() -> Path:
    """A system whose pricing writes `started`, and then waits for `go`."""
    gate = f"""
import pathlib, runpy, time
pathlib.Path("started").touch()
end = time.monotonic() + {PATIENCE}
while not pathlib.Path("go").exists():
    assert time.monotonic() < end
    time.sleep(0.01)
runpy.run_path({str(ROOT / "examples/plugins/npu.py")!r}, run_name="__main__")
"""
    Path("npu.py").write_text(gate)
    Path("npu.toml").write_bytes((ROOT / "examples/plugins/npu.toml").read_bytes())
    return Path("npu.toml")


def wait_for_start() -> None:
    end = time.monotonic() + PATIENCE
    while not Path("started").exists():
        assert time.monotonic() < end
        time.sleep(0.01)


def test_python_runs_while_a_plan_is_made() -> None:
    with ThreadPoolExecutor() as pool:
        plan = pool.submit(opsplit.plan, "keypoints.tflite", gated_system(), allow_programs=True)
        wait_for_start()
        Path("go").touch()
        assert [device["name"] for device in plan.result().devices] == ["cpu", "npu"]


def test_programs_start_only_when_allowed() -> None:
    with pytest.raises(opsplit.TargetError, match="may not start"):
        opsplit.plan("keypoints.tflite", opsplit.System(gated_system()))
    assert not Path("started").exists()


def test_ctrl_c_interrupts_a_call_and_the_next_one_works() -> None:
    def interrupt() -> None:
        wait_for_start()
        signal.raise_signal(signal.SIGINT)

    # A background job inherits a SIGINT that is ignored.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    with pytest.raises(KeyboardInterrupt):
        threading.Thread(target=interrupt).start()
        opsplit.plan("keypoints.tflite", gated_system(), allow_programs=True)
    assert opsplit.plan("keypoints.tflite").predicted_ms > 0
    Path("go").touch()


@posix
def test_ctrl_c_ends_the_command_at_once_and_in_silence() -> None:
    signal.signal(signal.SIGINT, signal.default_int_handler)
    words = ["plan", "keypoints.tflite", "--system", str(gated_system()), "--allow-programs"]
    process = subprocess.Popen([*COMMAND, *words], stderr=subprocess.PIPE)
    wait_for_start()
    process.send_signal(signal.SIGINT)
    _, complaints = process.communicate(timeout=PATIENCE / 2)
    Path("go").touch()
    assert process.returncode in (-signal.SIGINT, 128 + signal.SIGINT) and not complaints


@posix
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_child_plans_after_its_parent_has() -> None:
    model = opsplit.load("keypoints.tflite")
    expected = opsplit.plan(model)
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert pool.apply_async(opsplit.plan, [model]).get(PATIENCE) == expected


def test_the_command_has_its_exit_statuses_and_its_name() -> None:
    absent, misused = (subprocess.run([*COMMAND, "plan", word], capture_output=True) for word in ("no.onnx", "--no"))
    assert (absent.returncode, misused.returncode) == (1, 2)
    assert absent.stderr.startswith(b"error: no.onnx") and b"Usage: opsplit plan" in misused.stderr


def test_the_command_finds_its_own_runtime_and_starts_a_worker(monkeypatch: pytest.MonkeyPatch) -> None:
    for variable in ("VIRTUAL_ENV", "ORT_DYLIB_PATH"):
        monkeypatch.delenv(variable, raising=False)
    monkeypatch.setenv("PATH", "")
    report = command("run dense.onnx --dim rows=4 --policy only:cpu --set gpu=unset --set links.gpu=unset --runs 2")
    assert report["plan"]["measured"]["median_ms"] > 0


def test_a_worker_imports_nothing_from_the_current_folder() -> None:
    Path("bin").mkdir()
    Path("bin/script.py").write_text("import sys\nfrom opsplit.__main__ import main\nsys.exit(main())")
    for name in ("opsplit", "json", "signal"):
        Path(f"{name}.py").write_text("raise SystemExit('imported from the current folder')")
    words = "run dense.onnx --dim rows=4 --policy only:cpu --set gpu=unset --set links.gpu=unset --no-run"
    subprocess.run([sys.executable, "bin/script.py", *words.split()], check=True)
