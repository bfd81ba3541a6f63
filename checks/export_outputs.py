"""Checks that exported models give the original's outputs, in ONNX Runtime and LiteRT on the CPU.

Each model of the corpus is planned optimally, for the GPU alone, as its runtime would, and with seeded random
placements. Each plan is saved, exported in every form, and run several times over, so that state counts, and at
other sizes than the planned ones where the model takes them.

With the runtime's optimisations off, outputs must be bit-identical unless the plan rewrites ops or a float16
model is cut into files. With them on, a cut between files or composites can lose a fusion too. Outputs must then
be within a share of the original's largest magnitude: 0.1% for float models, and 1% for those that round to 16 or
fewer bits inside. Every export that is not bit-identical is listed. Outputs that hold NaN, or one value
throughout, would prove nothing: such a model returns inner tensors too, and fails if that does not help.
Models that the runtimes cannot run must still export, and onnx.checker must accept every file of a model that it
accepts.
"""

import argparse
import json
import random
import shutil
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import flatbuffers
import numpy as np
import onnx
from ai_edge_litert import schema_py_generated as schema
from export_runners import Runner, Tensors, interpreter, model_runner, onnx_session, split_runner, tensor_name

FLOAT_TOLERANCE = 1e-3
# About two steps of an 8-bit output, or ten of a 16-bit float.
ROUNDED_TOLERANCE = 0.01
# A saturated sigmoid is all rounding error, which is of the size of its range.
LEAST_MAGNITUDE = 1e-3
STEPS = 3
QUICK = [
    "captcha_ocr_while_hybrid.tflite",
    "dilated_conv_dynamic.tflite",
    "keyword_svdf_int8.tflite",
    "soundstream_encoder_vars.tflite",
    "toy_llm_kv_two_signatures.tflite",
    "magika_external.onnx",
    "ppocr_cls.onnx",
    "qlstm_scan.onnx",
    "silero_vad.onnx",
    "tiny_gpt2_fused_past.onnx",
]
# Every device takes every op, so that a random placement stays as it was drawn.
PERMISSIVE = """version = 1
host = "cpu"
devices.cpu = { extends = "chips/core-i7-1165g7", runtime.default = { name = "host", folding.only_fixed_sizes = true } }
devices.gpu = { extends = "chips/iris-xe-96", runtime.default.name = "any" }
devices.npu = { extends = "chips/iris-xe-96", runtime.default.name = "any" }
links.gpu = { between = ["cpu", "gpu"], bandwidth = "1 GB/s" }
links.npu = { between = ["cpu", "npu"], bandwidth = "1 GB/s" }
"""
ONNX_TYPES = {"float": np.float32, "double": np.float64}

Json = dict[str, Any]


@dataclass
class Subject:
    """One entry point of a model."""

    path: Path
    runs: bool
    flags: list[str]
    graph: int
    tolerance: float
    # ONNX Runtime computes these in f32 from op to op, even unoptimised, so a cut between files rounds.
    is_half: bool = False
    # Some custom ops exist only in XNNPACK.
    runs_unoptimised: bool = True
    feeds: list[Tensors] = field(default_factory=list)


def draw(rng: np.random.Generator, dtype: Any, shape: list[int], fill: Any = None) -> np.ndarray:
    if np.issubdtype(dtype, np.floating):
        return rng.uniform(0, 1, shape).astype(dtype)
    if np.dtype(dtype) in (np.int8, np.uint8, np.int16):
        return rng.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, shape, dtype)
    # Wider integers are indices, masks and sizes.
    return np.full(shape, 1 if fill is None else fill, dtype)


def shape_flags(shapes: dict[str, list[int]]) -> list[str]:
    return [f"--shape={name}={'x'.join(map(str, shape))}" for name, shape in shapes.items()]


def onnx_subjects(path: Path, facts: Json, rng: np.random.Generator) -> Iterator[Subject]:
    rounds = any(word in json.dumps(facts["structure"]["op_histogram"]) for word in ("Quantize", "QLinear"))
    is_half = any(port["dtype"] == "float16" for port in facts["inputs"])
    flags = shape_flags(facts["cases"][0]["input_shapes"])
    subject = Subject(
        path, facts["runs"]["ok"], flags, 0, ROUNDED_TOLERANCE if rounds or is_half else FLOAT_TOLERANCE, is_half
    )
    if subject.runs:
        types = {port.name: port.type[len("tensor(") : -1] for port in onnx_session(path, False).get_inputs()}
        for case in facts["cases"]:
            shapes, fills = case["input_shapes"], case["input_fill"]
            subject.feeds.append(
                {name: draw(rng, ONNX_TYPES.get(kind, kind), shapes[name], fills[name]) for name, kind in types.items()}
            )
    yield subject


def tflite_subjects(path: Path, facts: Json, rng: np.random.Generator) -> Iterator[Subject]:
    rounds = any(kind in facts["structure"]["tensor_types"] for kind in ("INT8", "UINT8", "INT4", "INT16"))
    runs = facts["runs"]["ok"]
    entries: dict[int, list[str]] = {0: []}
    if runs:
        model = interpreter(path, True)
        graphs = {model.get_signature_runner(key)._subgraph_index: key for key in model.get_signature_list()}
        entries |= {graph: [f"--entry={key}"] for graph, key in graphs.items() if graph != 0}
    for graph, entry in entries.items():
        ports = [port for port in facts["inputs"] if port["subgraph"] == graph]
        ports = [port | {"name": tensor_name(port["name"], port["tensor"])} for port in ports]
        shapes = {port["name"]: port.get("use_shape", port["shape"]) for port in ports}
        tolerance = ROUNDED_TOLERANCE if rounds else FLOAT_TOLERANCE
        subject = Subject(path, runs, entry + shape_flags(shapes), graph, tolerance)
        subject.runs_unoptimised = facts["runs"].get("ok_without_xnnpack", False)
        # The corpus gives a shape where the stored one is only a placeholder, and such a model takes others.
        is_dynamic = all(port.get("use_shape", port["shape"]) != port["shape"] for port in ports)
        for step in range(STEPS if runs else 0):
            growth = 2 if is_dynamic and step == STEPS - 1 else 1
            feed = {}
            for port in ports:
                sizes = zip(shapes[port["name"]], port.get("shape_signature") or port["shape"], strict=True)
                shape = [size * growth if stated == -1 else size for size, stated in sizes]
                feed[port["name"]] = draw(rng, np.dtype(port["dtype"].lower()), shape)
            subject.feeds.append(feed)
        yield subject


def difference(expected: list[Tensors], runner: Runner, subject: Subject, keeps_order: bool) -> float:
    """The largest one, as a share of the output's magnitude. Only identical bits give 0."""
    worst = 0.0
    for feed, wanted in zip(subject.feeds, expected, strict=True):
        found = runner(feed)
        if keeps_order and list(found) != list(wanted):
            raise ValueError(f"the outputs are {list(found)}, not {list(wanted)}")
        for name, a in wanted.items():
            b = found[name]
            if (a.shape, a.dtype) != (b.shape, b.dtype):
                raise ValueError(f"{name} is {b.dtype}{b.shape}, not {a.dtype}{a.shape}")
            if a.tobytes() != b.tobytes():
                a, b = a.astype(np.float64), b.astype(np.float64)
                share = np.abs(a - b).max() / max(np.abs(a).max(), LEAST_MAGNITUDE)
                worst = max(worst, np.nan_to_num(share, nan=np.inf), sys.float_info.min)
    return worst


def is_telling(expected: list[Tensors]) -> bool:
    """Whether a wrong export could show in these outputs."""
    numbers = np.concatenate([tensor.astype(np.float64).ravel() for outputs in expected for tensor in outputs.values()])
    return bool(not np.isnan(numbers).any() and numbers.min() < numbers.max())


def with_inner_outputs(path: Path, folder: Path) -> Path:
    """A copy of a model with placeholder weights that also returns what its last node reads, or in TFLite all."""
    copy = folder / path.name
    if path.suffix == ".onnx":
        model = onnx.shape_inference.infer_shapes(onnx.load(path))
        model.graph.output.extend(info for info in model.graph.value_info if info.name == model.graph.node[-1].input[0])
        onnx.save(model, copy)
    else:
        stored, builder = schema.ModelT.InitFromPackedBuf(path.read_bytes()), flatbuffers.Builder()
        main = stored.subgraphs[0]
        main.outputs = [tensor for op in main.operators for tensor in op.outputs]
        builder.Finish(stored.Pack(builder), b"TFL3")
        copy.write_bytes(builder.Output())
    return copy


def checker_accepts(path: Path) -> bool:
    try:
        onnx.checker.check_model(path)
    except onnx.checker.ValidationError:
        return False
    return True


def check_coral_rules(manifest: Json) -> None:
    parts = manifest["parts"]
    for position, part in enumerate(parts):
        if not part["file"].endswith(f"_segment_{position}_of_{len(parts)}.tflite"):
            raise ValueError(f"{part['file']} is not named as Coral names segments")
        read_later = {port["name"] for later in parts[position + 1 :] for port in later["inputs"]}
        if part is not parts[-1] and any(port["name"] not in read_later for port in part["outputs"]):
            raise ValueError(f"no later segment reads an output of {part['file']}")
    if parts[-1]["outputs"] != manifest["outputs"]:
        raise ValueError("the last segment does not return the model's outputs")


@dataclass
class Check:
    binary: Path
    folder: Path
    random_placements: int
    counts: Counter[str] = field(default_factory=Counter)
    worst: dict[float, float] = field(default_factory=dict)

    def opsplit(self, *words: str | Path) -> Json:
        done = subprocess.run([self.binary, *words, "--json"], capture_output=True, text=True, check=False)
        if done.returncode != 0:
            raise ValueError(done.stderr.strip())
        return json.loads(done.stdout)

    def plans(self, subject: Subject) -> Iterator[tuple[str, Json]]:
        """Leaves each plan in plan.json."""
        start: list[str | Path] = ["plan", subject.path, *subject.flags, "-o", self.folder / "plan.json"]
        best = self.opsplit(*start)
        yield "optimal", best
        for policy in ("only:gpu", "runtime"):
            yield policy, self.opsplit(*start, f"--policy={policy}")
        system, placement = self.folder / "permissive.toml", self.folder / "placement.json"
        system.write_text(PERMISSIVE)
        ops = sum(op["graph"] == subject.graph for op in best["ops"])
        for seed in range(self.random_placements):
            rng, devices = random.Random(f"{subject.path.name} {seed}"), ["cpu"]
            # From a few long runs to a change at every other op.
            change = max([4, 20, ops / 2][seed % 3] / ops, 0.02)
            while len(devices) <= ops:
                devices.append(rng.choice(["cpu", "gpu", "npu"]) if rng.random() < change else devices[-1])
            placement.write_text(json.dumps(devices[1:]))
            yield f"random {seed}", self.opsplit(*start, "--system", system, "--placement", placement)

    def subject(self, subject: Subject) -> None:
        is_onnx, expected = subject.path.suffix == ".onnx", {}
        if subject.runs and not is_telling(list(map(model_runner(subject.path, True, subject.graph), subject.feeds))):
            subject.path = with_inner_outputs(subject.path, self.folder)
        for optimised in [False, True][0 if subject.runs_unoptimised else 1 :] if subject.runs else []:
            expected[optimised] = list(map(model_runner(subject.path, optimised, subject.graph), subject.feeds))
        if not all(map(is_telling, expected.values())):
            self.counts["failed"] += 1
            print(f"FAILED {subject.path.name} {subject.graph}: its own outputs prove nothing", flush=True)
        must_pass_checker = is_onnx and checker_accepts(subject.path)
        for label, plan in self.plans(subject):
            for form in ["annotated", "outlined", "split"][0 if is_onnx else 1 :]:
                try:
                    self.export(subject, label, plan, form, expected, must_pass_checker)
                except Exception as error:  # noqa: BLE001 - the runtimes raise classes of their own
                    self.counts["failed"] += 1
                    print(
                        f"FAILED {subject.path.name} {subject.graph}, {label}, {form}: {str(error)[:400]}", flush=True
                    )

    def export(
        self, subject: Subject, label: str, plan: Json, form: str, expected: dict[bool, list[Tensors]], checked: bool
    ) -> None:
        target = self.folder / "out"
        shutil.rmtree(target, ignore_errors=True)
        target.mkdir()
        out = target / ("parts" if form == "split" else subject.path.name)
        exported = self.opsplit("export", subject.path, "--plan", self.folder / "plan.json", "--form", form, "-o", out)
        self.counts["exports"] += 1
        for file in target.rglob("*.onnx") if checked else ():
            onnx.checker.check_model(file)
            self.counts["files that onnx.checker accepts"] += 1
        if form == "split" and subject.path.suffix == ".tflite":
            check_coral_rules(exported["manifest"])
        for optimised, wanted in expected.items():
            runner = split_runner(out, optimised) if form == "split" else model_runner(out, optimised, subject.graph)
            found = difference(wanted, runner, subject, keeps_order=subject.graph == 0)
            # ONNX Runtime inlines functions before it optimises, so only the split form cuts an ONNX model.
            is_cut = form == "split" or subject.path.suffix == ".tflite"
            may_differ = plan["rewrites"] or (is_cut and (optimised or subject.is_half))
            state = f"optimisations {'on' if optimised else 'off'}"
            allowed = subject.tolerance if may_differ else 0.0
            if found > allowed:
                raise ValueError(f"outputs differ by {found:.3g}, {state}")
            if found:
                print(f"  {subject.path.name} {subject.graph}, {label}, {form}, {state}: {found:.3g}", flush=True)
            self.counts[f"{'within tolerance' if found else 'bit-identical'}, {state}"] += 1
            self.worst[subject.tolerance] = max(self.worst.get(subject.tolerance, 0.0), found)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path, help="the folder with facts.json, onnx/ and tflite/")
    parser.add_argument("--bin", type=Path, default=Path("target/release/opsplit"))
    parser.add_argument("--all", action="store_true", help="every model, with three random placements")
    parser.add_argument("--only", nargs="+", metavar="FILE", help="these models, with three random placements")
    args = parser.parse_args()
    facts = json.loads((args.corpus / "facts.json").read_text())
    names = args.only or ([name for name in facts if name.endswith((".onnx", ".tflite"))] if args.all else QUICK)
    with tempfile.TemporaryDirectory() as folder:
        check = Check(args.bin, Path(folder), 3 if args.all or args.only else 2)
        for name in names:
            path = args.corpus / Path(name).suffix[1:] / name
            subjects = onnx_subjects if path.suffix == ".onnx" else tflite_subjects
            for subject in subjects(path, facts[name], np.random.default_rng(0)):
                check.subject(subject)
            check.counts["models that run" if facts[name]["runs"]["ok"] else "models that only export"] += 1
    for what, count in sorted(check.counts.items()):
        print(f"{count:5} {what}")
    for tolerance, worst in sorted(check.worst.items()):
        print(f"largest difference where {tolerance:g} is allowed: {worst:.3g}")
    return 1 if check.counts["failed"] or not check.counts["exports"] else 0


if __name__ == "__main__":
    sys.exit(main())
