"""Times processes, and prints Markdown tables."""

import os
import subprocess
import tempfile
import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

LIMIT_SECONDS = 60
Command = Sequence[str | Path]


class Failed(Exception):
    """A process that failed or ran out of time."""


@dataclass
class Run:
    wall_seconds: float
    cpu_seconds: float
    megabytes: float


def measure(command: Command, times_itself: bool = False) -> Run:
    """One run. A process that times itself prints its wall and CPU seconds last."""
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as errors:
        start = time.perf_counter()
        # A child of this process would inherit its peak memory, so GNU time stands between them.
        words = ["timeout", str(LIMIT_SECONDS), "time", "-f", "%M", *map(str, command)]
        process = subprocess.Popen(words, stdout=output if times_itself else subprocess.DEVNULL, stderr=errors)
        _, status, usage = os.wait4(process.pid, 0)
        wall, cpu = time.perf_counter() - start, usage.ru_utime + usage.ru_stime
        process.returncode = os.waitstatus_to_exitcode(status)
        output.seek(0)
        errors.seek(0)
        if process.returncode:
            cause = (
                f"over {LIMIT_SECONDS} s" if process.returncode == 124 else " ".join(errors.read().splitlines()[-3:-1])
            )
            raise Failed(f"{' '.join(words[5:])}: {cause}")
        if times_itself:
            wall, cpu = map(float, output.read().split()[-2:])
        return Run(wall, cpu, int(errors.read().split()[-1]) * 1024 / 1e6)


def figure(value: float) -> str:
    return f"{value:,.0f}" if value >= 10 else f"{value:.1f}"


def print_table(title: str, header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    print(f"\n## {title}\n\n| {' | '.join(header)} |\n|{'---|' * len(header)}")
    for row in rows:
        print(f"| {' | '.join(row)} |", flush=True)
