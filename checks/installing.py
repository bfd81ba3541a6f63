"""Installs opsplit in each way that users do, outside the checkout, and plans a model with a built-in system.

Usage: installing.py [--target FOLDER] [--only WAY...]

It installs what is committed. Builds use the dev profile and share one target folder, but each compiles the
workspace's own crates again, so the whole takes several minutes. It needs cargo, git and the package registries.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tarfile
import tempfile
import time
import venv
from collections.abc import Callable
from pathlib import Path
from typing import Any

ROOT = Path(__file__).parents[1]
SCRIPTS = "Scripts" if os.name == "nt" else "bin"
PLAN = ["plan", "keypoints.tflite", "--system", "android-litert", "--json"]
LIBRARY = """
import importlib.resources, opsplit
for name in ("py.typed", "_native.pyi"):
    assert importlib.resources.files("opsplit").joinpath(name).is_file(), name
print(opsplit.plan("keypoints.tflite", "android-litert").to_json())
"""


def run(*words: object, folder: Path) -> str:
    return subprocess.run([*map(str, words)], cwd=folder, check=True, stdout=subprocess.PIPE, encoding="utf-8").stdout


def clone(folder: Path) -> Path:
    run("git", "clone", "--quiet", ROOT, "clone", folder=folder)
    return folder / "clone"


def cargo_install(folder: Path, *source: object) -> list[str]:
    run("cargo", "install", "--quiet", "--debug", "--root", folder, *source, folder=folder)
    for name in ("clone", "crates"):
        shutil.rmtree(folder / name, ignore_errors=True)
    return [run(folder / "bin/opsplit", *PLAN, folder=folder)]


def cargo_git(folder: Path) -> list[str]:
    return cargo_install(folder, "--locked", "--git", clone(folder).as_uri(), "opsplit")


def cargo_crates(folder: Path) -> list[str]:
    """The unpacked archives stand in for the registry that they would be published to."""
    packaged = folder / "packaged"
    words = ["--quiet", "--workspace", "--exclude", "opsplit-python", "--no-verify", "--target-dir", packaged]
    run("cargo", "package", *words, folder=clone(folder))
    for archive in packaged.glob("package/*.crate"):
        with tarfile.open(archive) as crate:
            crate.extractall(folder / "crates", filter="data")
    crates = {crate.name.rpartition("-")[0]: crate for crate in (folder / "crates").iterdir()}
    main = crates.pop("opsplit")
    patches = [f"--config=patch.crates-io.{name}.path={json.dumps(str(path))}" for name, path in crates.items()]
    return cargo_install(folder, "--path", main, *patches)


def environment(folder: Path, *packages: object) -> Path:
    venv.create(folder, with_pip=True)
    run(folder / SCRIPTS / "pip", "install", "--quiet", "--disable-pip-version-check", *packages, folder=folder)
    return folder / SCRIPTS


def pip_install(folder: Path, source: object) -> list[str]:
    scripts = environment(folder / "venv", source)
    shutil.rmtree(folder / "clone", ignore_errors=True)
    return [run(scripts / "opsplit", *PLAN, folder=folder), run(scripts / "python", "-c", LIBRARY, folder=folder)]


def built(folder: Path, pattern: str, *flags: str) -> Path:
    python = environment(folder / "builder", "build") / "python"
    run(python, "-m", "build", *flags, "--outdir", "dist", clone(folder), folder=folder)
    [file] = (folder / "dist").glob(pattern)
    shutil.rmtree(folder / "clone", ignore_errors=True)
    print(f"  {file.name}: {file.stat().st_size / 1e6:.1f} MB")
    return file


WAYS: dict[str, Callable[[Path], list[str]]] = {
    "cargo-git": cargo_git,
    "cargo-crates": cargo_crates,
    "pip-git": lambda folder: pip_install(folder, f"git+{clone(folder).as_uri()}"),
    "pip-sdist": lambda folder: pip_install(folder, built(folder, "*.tar.gz", "--sdist")),
    "pip-wheel": lambda folder: pip_install(folder, built(folder, "*.whl")),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--target", type=Path, default=ROOT / "target/installing")
    parser.add_argument("--only", nargs="+", choices=WAYS, default=WAYS, metavar="WAY")
    args = parser.parse_args()
    os.environ |= {"CARGO_TARGET_DIR": str(args.target.absolute()), "MATURIN_PEP517_ARGS": "--profile dev"}
    os.environ |= {"CARGO_INCREMENTAL": "0", "PIP_NO_CACHE_DIR": "1"}
    os.environ.pop("PYTHONPATH", None)

    plans: list[Any] = []
    for way in args.only:
        start = time.monotonic()
        with tempfile.TemporaryDirectory() as name:
            shutil.copy(ROOT / "examples/keypoints.tflite", name)
            plans += map(json.loads, WAYS[way](Path(name)))
        if any(plan != plans[0] for plan in plans) or [p["device"] for p in plans[0]["partitions"]] != ["gpu", "cpu"]:
            sys.exit(f"{way}: the plan is not the one expected")
        print(f"{way}: planned {plans[-1]['predicted_ms']:.2f} ms, after {time.monotonic() - start:.0f} s", flush=True)


if __name__ == "__main__":
    main()
