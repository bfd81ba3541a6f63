"""Times each verb on generated inputs at one and ten times the size, and prints the tables of docs/speed.md.

Needs Linux with GNU time, 12 GB in the temporary folder, and `pip install . onnx scipy onnx-tool ethos-u-vela`.
It fails if a command fails, or if ten times the input takes over 20 times the time or memory.
"""

import argparse
import json
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import inputs
from timing import Command, Failed, Run, figure, measure, print_table

ROOT = Path(__file__).parent.parent
SCALES = (1, 10)
MOST_GROWTH = 20
OPS = 5000
AXIS = {"gpu.memory.bandwidth": "0.25x..32x:x2"}
VARY = "=".join(*AXIS.items())
# Times its last line, with `m` as the model and `out` as an empty folder.
TIMED = """import sys, time
{}
m, out = sys.argv[1:]
wall, cpu = time.perf_counter(), time.process_time()
{}
print(time.perf_counter() - wall, time.process_time() - cpu)"""


@dataclass(frozen=True)
class Verb:
    """In `words`, {m} is the model, {out} an empty folder, {ext} the model's extension and {plan} its saved plan."""

    name: str
    words: str
    library: str | None = None
    python: str | None = None
    formats: tuple[str, ...] = (".onnx", ".tflite", ".mlir")


def objective(name: str) -> Verb:
    return Verb(name, f"plan {{m}} --objective {name}", f"plan {name}", f"opsplit.plan(m, objective='{name}')")


def export(name: str, form: str, file: str, *formats: str) -> Verb:
    python = f"model = opsplit.load(m); opsplit.export(model, opsplit.plan(model), out + '/{file}', form='{form}')"
    return Verb(name, f"plan {{m}} --form {form} -o {{out}}/{file}", f"export {form} {file}", python, formats)


VERBS = [
    Verb("inspect", "inspect {m} --json", "inspect", "opsplit.load(m).inspect()"),
    Verb("plan", "plan {m} --json", "plan latency", "opsplit.plan(m)"),
    objective("overlap"),
    objective("throughput"),
    Verb("explain", "explain {m}", "explain", "opsplit.explain(m)"),
    Verb("sweep of 8", f"sweep {{m}} --vary {VARY}", f"sweep {VARY}", f"opsplit.sweep(m, vary={AXIS})"),
    Verb("compare", "compare {plan} {m} --system laptop"),
    Verb("simulate 100", "simulate {plan} --requests 100 --trace {out}/trace.json"),
    Verb("to HTML", "plan {m} -o {out}/report.html", "report", "opsplit.plan(m).save(out + '/report.html')"),
    Verb("to node data", "plan {m} -o {out}/plan.node-data.json"),
    export("to annotated", "annotated", "placed.onnx", ".onnx"),
    export("to outlined", "outlined", "placed{ext}", ".onnx", ".tflite"),
    export("to split", "split", "parts", ".onnx", ".tflite"),
    Verb("export to MLIR", "export {m} --plan {plan} -o {out}/placed.mlir", formats=(".tflite", ".mlir")),
    Verb("opt", "opt {m}", "opt", formats=(".tflite", ".mlir")),
]
SOLVING = [
    Verb(f"solve for {name}", f"solve {{m}} --objective {name} --json", f"solve {name}", formats=(".json",))
    for name in ("latency", "overlap", "throughput")
]
# One export shows what 10 GB of weights cost. The others would copy them again.
WITH_WEIGHTS = ("inspect", "plan", "explain", "to HTML", "to annotated")


class Bench:
    def __init__(self, options: argparse.Namespace, folder: Path) -> None:
        self.options, self.folder = options, folder
        self.programs = build()
        self.opsplit = options.bin or self.programs["opsplit"]
        self.faults: list[str] = []
        self.known: dict[tuple[object, ...], Run | None] = {}

    def input(self, name: str, scale: int) -> Path:
        """`name` is a shape and an extension."""
        path = self.folder / f"{scale}-{name}"
        made: dict[str, Callable[[], None]] = {
            "decoder.onnx": lambda: inputs.language_model(path, 32 * scale, 64),
            "shallow.onnx": lambda: inputs.language_model(path, 4 * scale, 256),
            "weights.onnx": lambda: inputs.language_model(path, 32, {1: 1088, 10: 3456}[scale]),
            "stablehlo.mlir": lambda: inputs.stablehlo(path, OPS * scale),
            "problem.json": lambda: inputs.problem(path, OPS * scale),
            "small.json": lambda: inputs.problem(path, 100 * scale),
        }
        if not path.exists() and name in made:
            made[name]()
        elif not path.exists():
            ops = scale * (20 if name.startswith("quantised") else OPS)
            subprocess.run([self.programs["library"], "generate", Path(name).stem, str(ops), path], check=True)
        return path

    def plan(self, model: Path) -> Path:
        path = model.with_name(f"{model.name}.json")
        if not path.exists():
            measure([self.opsplit, "plan", model, "--json", "-o", path])
        return path

    def seconds(self, run: Run) -> float:
        return run.cpu_seconds if self.options.cpu else run.wall_seconds

    def best(self, command: Command, times_itself: bool = False) -> Run | None:
        """The quickest of up to five runs that take half a second in all; `None` after a failure."""
        if tuple(command) not in self.known:
            runs: list[Run] = []
            try:
                while len(runs) < 5 and sum(run.wall_seconds for run in runs) < 0.5:
                    shutil.rmtree(self.folder / "out", ignore_errors=True)
                    (self.folder / "out").mkdir()
                    runs.append(measure(command, times_itself))
            except Failed as failure:
                self.faults.append(str(failure))
            self.known[tuple(command)] = min(runs, key=self.seconds, default=None)
        return self.known[tuple(command)]

    def through(self, interface: str, verb: Verb, model: Path) -> Run | None:
        out = self.folder / "out"
        if interface == "command":
            plan = self.plan(model) if "{plan}" in verb.words else None
            words = [word.format(m=model, out=out, ext=model.suffix, plan=plan) for word in verb.words.split()]
            return self.best([self.opsplit, *words])
        if interface == "library" and verb.library:
            return self.best(
                [self.programs["library"], "time", verb.library.format(ext=model.suffix), model, out], True
            )
        if interface == "Python" and verb.python:
            return self.script("import opsplit", verb.python.replace("{ext}", model.suffix), model)
        return None

    def script(self, imports: str, statement: str, model: Path) -> Run | None:
        return self.best([sys.executable, "-c", TIMED.format(imports, statement), model, self.folder / "out"], True)

    def cells(self, runs: list[Run | None], label: str | None = None) -> tuple[str, str]:
        """Milliseconds and megabytes at each scale. With a label, growth that is too steep is a fault."""
        if not all(runs):
            return "", ""
        times, sizes = zip(*((1e3 * self.seconds(run), run.megabytes) for run in runs if run), strict=True)
        for what, (small, large) in (("time", times), ("memory", sizes)):
            if label and large > MOST_GROWTH * small:
                self.faults.append(f"{label}: {large / small:.0f} times the {what}")
        return " → ".join(map(figure, times)), " → ".join(map(figure, sizes))

    def scaled(self, verb: Verb, name: str, interface: str = "command") -> tuple[str, str]:
        is_left_out = name == "weights.onnx" and verb.name not in WITH_WEIGHTS
        if Path(name).suffix not in verb.formats or is_left_out:
            return "", ""
        runs = [self.through(interface, verb, self.input(name, scale)) for scale in SCALES]
        return self.cells(runs, f"{verb.name} on {name}, through the {interface}")

    def wanted(self, verbs: list[Verb]) -> list[Verb]:
        return [verb for verb in verbs if any(word in verb.name for word in self.options.verbs or [""])]


def build() -> dict[str, str]:
    benches = [word for name in ("library", "replan", "scaling", "sweep") for word in ("--bench", name)]
    command = ["cargo", "build", "--release", "--bin", "opsplit", *benches, "--message-format=json-render-diagnostics"]
    lines = subprocess.run(command, cwd=ROOT, stdout=subprocess.PIPE, check=True).stdout.splitlines()
    return {made["target"]["name"]: made["executable"] for made in map(json.loads, lines) if made.get("executable")}


def shapes(bench: Bench) -> None:
    onnx = ["chain.onnx", "fan.onnx", "functions.onnx", "decoder.onnx", "weights.onnx"]
    others = ["chain.tflite", "lattice.tflite", "chain.mlir", "stablehlo.mlir"]
    for title, names in (("ONNX", onnx), ("TFLite and MLIR", others)):
        names = [name for name in names if name in (bench.options.inputs or names)]
        rows = [(verb.name, [bench.scaled(verb, name) for name in names]) for verb in bench.wanted(VERBS)]
        rows = [(verb, cells) for verb, cells in rows if any(time for time, _ in cells)]
        for column, unit in enumerate(("milliseconds", "peak megabytes")):
            print_table(f"{title}: {unit}", ["Verb", *names], ([verb, *(c[column] for c in row)] for verb, row in rows))


def interfaces(bench: Bench) -> None:
    names = ("command", "library", "Python")

    def row(verb: Verb) -> list[str]:
        model = next(name for name in ("chain.onnx", "chain.tflite", "problem.json") if name.endswith(verb.formats))
        times, sizes = zip(*(bench.scaled(verb, model, name) for name in names), strict=True)
        return [verb.name, *times, *sizes]

    header = ["Verb", *(f"{name}, {unit}" for unit in ("ms", "MB") for name in names)]
    print_table("Command, library and Python", header, (row(v) for v in bench.wanted(VERBS + SOLVING) if v.library))


def peers(bench: Bench) -> None:
    inspect, out = VERBS[0], bench.folder / "out"
    npu = Verb("plan", "plan {m} --system generic-npu --json")
    vela = shutil.which("vela") or Path(sys.executable).with_name("vela")
    profile = "import onnx_tool", "onnx_tool.model_profile(m)"
    reference = f"import json, scipy.optimize; sys.path.append({str(bench.options.data / 'tools')!r}); import problems"
    jobs: list[tuple[str, str, Verb, str, Callable[[Path], Run | None]]] = [
        ("Count MACs", "shallow.onnx", inspect, "onnx-tool", lambda model: bench.script(*profile, model)),
        ("Place and price", "quantised.tflite", npu, "Vela", lambda m: bench.best([vela, m, "--output-dir", out])),
    ]
    if bench.options.data.exists():
        highs = "problems.Problem(json.load(open(m))).highs(30)"
        jobs.append(
            ("Bound a placement", "small.json", SOLVING[0], "HiGHS", lambda m: bench.script(reference, highs, m))
        )

    def rows() -> Iterator[list[str]]:
        for job, name, verb, peer, run in jobs:
            ours, theirs = bench.scaled(verb, name), bench.cells([run(bench.input(name, scale)) for scale in SCALES])
            yield [job, name, peer, ours[0], theirs[0], ours[1], theirs[1]]

    print_table("Beside other tools", ["Job", "Input", "Tool", "Ours, ms", "Its", "Ours, MB", "Its"], rows())
    if bench.options.data.exists():
        table = bench.options.data / "tpu/scalesim/cases.csv"
        quote(bench, "SCALE-Sim", [sys.executable, ROOT / "checks/tpu_scalesim.py", bench.opsplit, table])


def fixed(bench: Bench) -> None:
    """The verbs whose time does not follow a model's size."""
    model, out = ROOT / "examples/keypoints.tflite", bench.folder / "out"
    timings = bench.folder / "timings.csv"
    timings.write_text(f"model,placement,ms\n{model},cpu,5\n{model},runtime,3\n")
    commands: dict[str, Command] = {
        "targets": ["targets"],
        "schema": ["schema", "plan"],
        "plan of 24 ops": ["plan", model],
        "fit to two timings": ["fit", timings, "--system", "android-litert", "-o", out / "fitted.toml"],
        "run of 24 ops on the CPU": ["run", model, "--policy", "only:cpu"],
    }
    runs = ((name, bench.best([bench.opsplit, *words])) for name, words in commands.items())
    rows = ([name, figure(1e3 * bench.seconds(run)), figure(run.megabytes)] for name, run in runs if run)
    print_table("Small jobs", ["Verb", "Milliseconds", "Peak megabytes"], rows)


def stages(bench: Bench) -> None:
    for title, name in (("Planning again", "replan"), ("Hardware points", "sweep"), ("A million ops", "scaling")):
        quote(bench, title, [bench.programs[name]])


def quote(bench: Bench, title: str, command: Command) -> None:
    done = subprocess.run(command, stdout=subprocess.PIPE, text=True)
    print(f"\n## {title}\n\n{done.stdout}", end="", flush=True)
    if done.returncode:
        bench.faults.append(f"{title}: exit status {done.returncode}")


def main() -> int:
    sections = {section.__name__: section for section in (shapes, interfaces, peers, fixed, stages)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sections", nargs="+", choices=sections, default=list(sections))
    parser.add_argument("--verbs", nargs="+", help="only those whose names hold one of these words")
    parser.add_argument("--inputs", nargs="+", help="only these, such as fan.onnx")
    parser.add_argument("--cpu", action="store_true", help="give CPU time, which suits a busy machine")
    parser.add_argument("--bin", help="another build of the command, to compare with")
    parser.add_argument("--data", type=Path, default=ROOT / "../shared", help="for HiGHS and SCALE-Sim")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        bench = Bench(options, Path(folder))
        for name in options.sections:
            sections[name](bench)
    print(*bench.faults, sep="\n", file=sys.stderr)
    return 1 if bench.faults else 0


if __name__ == "__main__":
    sys.exit(main())
