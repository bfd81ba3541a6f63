"""Runs the commands that the README, the manual and `--help` show, on small generated models.

Usage: documented_commands.py OPSPLIT [PAGE...]

A page's commands run in order, in a folder of their own that starts with the files of `documented_files.py`. They are
the lines of its `sh` blocks, and its Python blocks from the first `import opsplit` on. A transcript's command, after
`$ `, is about a real model that is not here, so only its usage must be right. Calibrations get the least time that they
accept. Of other programs than opsplit and the examples, only the scripts and cargo targets that they name are looked
for. It needs bash, the runtimes, a Vulkan driver and the Python package.
"""

import argparse
import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path

from documented_files import ROOT, write_all

BLOCK = re.compile(r"^```(\w*)\n(.*?)^```", re.MULTILINE | re.DOTALL)
TO_SAVE = re.compile(r"```toml\n((?:(?!```).)*)```\n\n[^\n]*Save this one as `([\w.]+)`", re.DOTALL)
PATIENCE = 300
BAD_INPUT = 1


def output(*words: str | Path) -> str:
    return subprocess.run(words, cwd=ROOT, check=True, stdout=subprocess.PIPE, encoding="utf-8").stdout


def in_page(text: str) -> Iterator[str]:
    python = ""
    for language, block in BLOCK.findall(text):
        lines = block.replace("\\\n", "").splitlines()
        if language == "sh":
            yield from lines
        elif language == "python" and (python or "import opsplit" in block):
            python += block
        else:
            yield from (line for line in lines if line.startswith("$ "))
    if python:
        yield f"python -c {shlex.quote(python)}"


def in_help(binary: Path) -> dict[str, list[str]]:
    overview = output(binary, "--help")
    names = re.findall(r"^  (\w+)  ", overview.partition("Commands:")[2].partition("Options:")[0], re.MULTILINE)
    helps = {f"{name} --help": output(binary, "help", name) for name in names if name != "help"} | {"--help": overview}
    return {title: re.findall(r"^  (opsplit .*)", text, re.MULTILINE) for title, text in helps.items()}


@cache
def cargo_names() -> set[str]:
    packages = json.loads(output("cargo", "metadata", "--no-deps", "--format-version=1"))["packages"]
    return {each["name"] for package in packages for each in (package, *package["targets"])}


def absent_names(words: list[str]) -> list[str]:
    files = [word for word in words if re.fullmatch(r"(checks|benches)/[\w/]+\.py", word)]
    flags = ("-p", "--bench", "--example", "--test") if words[0] == "cargo" else ()
    targets = [name for flag, name in zip(words, words[1:], strict=False) if flag in flags]
    return [file for file in files if not (ROOT / file).exists()] + [
        name for name in targets if name not in cargo_names()
    ]


def quick(line: str) -> str | None:
    """What to run for a line, if anything."""
    line = re.sub(r"^cargo run (--release )?-- ", "opsplit ", line.removeprefix("$ "))
    if not re.match(r"opsplit |python (examples/|-c )", line):
        return None
    # The GPU here may be a program.
    line = re.sub(r"^opsplit run ", "opsplit run --allow-software-gpu ", line)
    least = "--probe-time 0 --budget 1" if "--runtime" in line else "--probe-time 0"
    line = re.sub(
        r"^opsplit calibrate ", f"opsplit calibrate {least} ", re.sub(r" --(budget|probe-time) \d+", "", line)
    )
    return re.sub(r"^(python examples/pipeline.py) ", r"\1 --requests 4 ", line)


def check(title: str, lines: list[str], files: Path, environment: dict[str, str]) -> tuple[int, list[str]]:
    """How many commands ran, and what failed."""
    ran, faults = 0, []
    with tempfile.TemporaryDirectory() as folder:
        shutil.copytree(files, folder, dirs_exist_ok=True)
        for line in lines:
            if not (words := shlex.split(line, comments=True)):
                continue
            if (command := quick(line)) is None:
                faults += [f"{title}: {line}\n  there is no {name}" for name in absent_names(words)]
                continue
            ran += 1
            shell = ["bash", "-o", "pipefail", "-c", command]
            done = subprocess.run(
                shell, cwd=folder, env=environment | {"HOME": folder}, capture_output=True, text=True, timeout=PATIENCE
            )
            if done.returncode not in ((0, BAD_INPUT) if line.startswith("$ ") else (0,)):
                faults.append(f"{title}: {line}\n  status {done.returncode}: {done.stderr[-1500:]}")
    return ran, faults


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("binary", type=Path, metavar="OPSPLIT")
    parser.add_argument("pages", type=Path, nargs="*", metavar="PAGE", help="left out: all, and the help")
    args = parser.parse_args()
    binary = args.binary.absolute()
    pages = args.pages or [*ROOT.glob("*.md"), *sorted(ROOT.glob("docs/*.md"))]
    shown = {page.name: list(in_page(page.read_text(encoding="utf-8"))) for page in pages}
    shown |= {} if args.pages else in_help(binary)

    path = os.pathsep.join([str(binary.parent), os.path.dirname(sys.executable), os.environ["PATH"]])
    with tempfile.TemporaryDirectory() as files, ThreadPoolExecutor(2) as pool:
        write_all(Path(files))
        for text, name in (found for page in pages for found in TO_SAVE.findall(page.read_text(encoding="utf-8"))):
            Path(files, name).write_text(text, encoding="utf-8")
        results = list(pool.map(lambda page: check(page, shown[page], Path(files), os.environ | {"PATH": path}), shown))
    ran, faults = sum(ran for ran, _ in results), [fault for _, faults in results for fault in faults]
    print(*faults, f"{ran} commands ran; {len(faults)} faults", sep="\n")
    return int(bool(faults) or not ran)


if __name__ == "__main__":
    sys.exit(main())
