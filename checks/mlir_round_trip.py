"""Checks the MLIR that opsplit writes against the real parsers and LiteRT's interpreter.

Needs `pip install litert-converter==0.5.0 jax ai-edge-litert`.

For every .tflite and .mlir file under the folders:
- the printed module verifies wherever its input does (a TFLite file: wherever LiteRT's own print does);
- printed MLIR is the same module as its input, once the real printer has printed both;
- a printed TFLite model, exported again, gives the same bits wherever LiteRT's own print does;
- the outlined module of `opsplit plan -o` verifies too, has the input's MACs, and once inlined plans to the same cost.
"""

import argparse
import json
import math
import multiprocessing
import re
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Callable
from functools import cache
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

CHUNK_MARKER = re.compile(r"(?m)^\s*// -----\s*$")
FUNCTION = re.compile(r"(?m)^[^/\n]*func\.func")
# `qtype` repeats the result's type, and the writer corrects one that does not. Resources are renamed on each parse.
NOISE = re.compile(r"qtype = tensor<.*?>>|(?<=dense_resource<)\w+")


class Oracle:
    """Runs functions in a child process: the dialects' libraries clash with each other, and abort on bad input."""

    def __init__(self) -> None:
        self.pipe: Connection | None = None

    def ask(self, function: Callable[..., Any], *arguments: object) -> Any:
        """The function's result, or the exception that it raised."""
        if self.pipe is None:
            context = multiprocessing.get_context("spawn")
            self.pipe, theirs = context.Pipe()
            context.Process(target=serve, args=(theirs,), daemon=True).start()
            theirs.close()
        self.pipe.send((function, arguments))
        try:
            return self.pipe.recv()
        except EOFError:
            self.pipe = None
            return RuntimeError("the oracle crashed")


def serve(pipe: Connection) -> None:
    while True:
        try:
            function, arguments = pipe.recv()
        except EOFError:
            return
        try:
            pipe.send(function(*arguments))
        except Exception as error:  # noqa: BLE001 - any refusal is an answer
            pipe.send(RuntimeError(str(error)[:300]))


@cache
def mlir(is_tfl: bool) -> tuple[Any, Any]:
    """MLIR's Python module and a context that knows the dialect."""
    if not is_tfl:
        from jax.interpreters.mlir import ir, make_ir_context

        return ir, make_ir_context()
    from litert_converter.mlir import ir
    from litert_converter.mlir._mlir_libs import converter_api_ext

    context = ir.Context()
    converter_api_ext.prepare_mlir_context(context)
    return ir, context


def canonical(text: str, is_tfl: bool) -> list[str]:
    """Verifies a module and prints its parts, in an order and with names that do not depend on the writer."""
    ir, context = mlir(is_tfl)
    with context:
        module = ir.Module.parse(text)
        module.operation.verify()
        attributes = module.operation.attributes
        parts = [renumbered(op.operation.get_asm(use_local_scope=True)) for op in module.body.operations]
        return sorted(parts + [f"{name} = {attributes[name]}" for name in attributes])


def renumbered(function: str) -> str:
    """The writer makes one `none` where it is first needed, so those ops are left out."""
    names = dict.fromkeys(re.findall(r'(%\w+) = "tfl\.no_value"', function), "%none")
    kept = "\n".join(line for line in function.splitlines() if '"tfl.no_value"' not in line)
    return NOISE.sub(
        "", re.sub(r"%\w+", lambda name: names.setdefault(name[0], f"%{len(set(names.values()) - {'%none'})}"), kept)
    )


def litert_print(model: bytes) -> str:
    from litert_converter.mlir._mlir_libs import model_utils_ext

    _, context = mlir(True)
    with context:
        return str(model_utils_ext.flatbuffer_to_mlir(model, context))


def litert_export(text: str) -> bytes:
    from litert_converter.mlir import passmanager
    from litert_converter.mlir._mlir_libs import converter_api_ext

    ir, context = mlir(True)
    with context:
        module = ir.Module.parse(text)
        passes = "builtin.module(stablehlo-legalize-vhlo,reconcile-unrealized-casts)"
        passmanager.PassManager.parse(passes).run(module.operation)
        return bytes(converter_api_ext.export_flatbuffer_to_bytes(module.operation))


def litert_run(model: bytes) -> list[bytes]:
    import numpy as np
    from ai_edge_litert.interpreter import Interpreter, OpResolverType

    plain = OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES
    interpreter = Interpreter(model_content=model, experimental_op_resolver_type=plain)
    interpreter.allocate_tensors()
    random = np.random.default_rng(0)
    for port in interpreter.get_input_details():
        largest = 1 if port["dtype"] == np.float32 else 50
        interpreter.set_tensor(port["index"], (random.random(port["shape"]) * largest).astype(port["dtype"]))
    interpreter.invoke()
    return [interpreter.get_tensor(port["index"]).tobytes() for port in interpreter.get_output_details()]


def failed(answer: object) -> bool:
    return isinstance(answer, Exception)


class Check:
    def __init__(self, binary: Path, scratch: Path) -> None:
        self.binary, self.scratch = binary, scratch
        self.parsers = {True: Oracle(), False: Oracle()}
        self.interpreter = Oracle()
        self.tally: Counter[tuple[str, bool]] = Counter()

    def record(self, what: str, path: Path, fault: object) -> None:
        self.tally[what, not fault] += 1
        if fault:
            print(f"{path}: {what}: {fault}", flush=True)

    def parse(self, text: str, is_tfl: bool) -> Any:
        return self.parsers[is_tfl].ask(canonical, text, is_tfl)

    def printed(self, path: Path) -> str:
        """A filter without patterns changes nothing."""
        return self.opsplit("opt", str(path), "--passes", "filter")

    def opsplit(self, *words: str) -> str:
        return subprocess.run([self.binary, *words], stdout=subprocess.PIPE, encoding="utf-8", check=True).stdout

    def mlir_file(self, path: Path) -> None:
        chunks = [chunk for chunk in CHUNK_MARKER.split(path.read_text("utf-8")) if FUNCTION.search(chunk)]
        for chunk, ours in zip(chunks, CHUNK_MARKER.split(self.printed(path)), strict=True):
            is_tfl = "tfl." in chunk
            wanted = self.parse(chunk, is_tfl)
            if not failed(wanted):
                found = self.parse(ours, is_tfl)
                self.record("same module", path, found if failed(found) else found != wanted and "it differs")
                if len(chunks) == 1:
                    self.outlined(path, is_tfl)

    def tflite_file(self, path: Path) -> None:
        theirs = self.parsers[True].ask(litert_print, path.read_bytes())
        verdict = theirs if failed(theirs) else self.parse(theirs, True)
        if failed(verdict):
            print(f"{path}: skipped, as LiteRT's own print fails: {verdict}", flush=True)
            return
        ours = self.printed(path)
        found = self.parse(ours, True)
        self.record("verifies", path, failed(found) and found)
        wanted = self.interpreter.ask(litert_run, path.read_bytes())
        if not failed(wanted) and self.outputs(theirs) == wanted:
            self.record("same outputs", path, self.outputs(ours) != wanted and "they differ")
        self.outlined(path, True)

    def outputs(self, text: str) -> Any:
        model = self.parsers[True].ask(litert_export, text)
        return model if failed(model) else self.interpreter.ask(litert_run, model)

    def inspect(self, path: Path, *flags: str) -> Any:
        done = subprocess.run([self.binary, "inspect", path, *flags, "--json"], capture_output=True, check=False)
        return json.loads(done.stdout)["model"] if done.returncode == 0 else {}

    def outlined(self, path: Path, is_tfl: bool) -> None:
        model = self.inspect(path)
        if not model:  # It needs shapes from the user.
            return
        # MLIR has no place for the sizes that TFLite stores beside its free dimensions.
        inputs = model["inputs"] if path.suffix == ".tflite" else []
        sizes = [f"--shape={tensor['name']}={'x'.join(map(str, tensor['shape']))}" for tensor in inputs]
        out = self.scratch / "outlined.mlir"
        system = "android-litert" if is_tfl else "tpu-v5e"
        flags = f"--system {system} --policy runtime --ignore-annotations -o".split()
        command = [str(self.binary), "plan", str(path), *flags, str(out)]
        done = subprocess.run(command, capture_output=True, encoding="utf-8", check=False)
        found = RuntimeError(done.stderr) if done.returncode else self.parse(out.read_text("utf-8"), is_tfl)
        differs = self.inspect(out, *sizes).get("macs") != model["macs"]
        self.record("outlined", path, found if failed(found) else differs and "its MACs differ")

        def best_ms(file: Path, *more: str) -> float:
            flags = f"--system {system} --ignore-annotations --json".split()
            # The search under a memory limit is not exact, and what it finds depends on the order of the ops.
            flags += [] if is_tfl else ["--set=tpu.memory.capacity=unset"]
            return float(json.loads(self.opsplit("plan", str(file), *sizes, *flags, *more))["predicted_ms"])

        inlined = self.scratch / "inlined.mlir"
        before = best_ms(path, "-o", str(out))
        self.opsplit("opt", str(out), "--passes", "inline", "-o", str(inlined))
        after = best_ms(inlined)
        self.record("same cost", path, not math.isclose(before, after) and f"{before} ms became {after} ms")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folders", type=Path, nargs="+")
    parser.add_argument("--bin", type=Path, default="target/release/opsplit")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        check = Check(arguments.bin, Path(scratch))
        for folder in arguments.folders:
            for path in sorted(folder.rglob("*.tflite")):
                check.tflite_file(path)
            for path in sorted(folder.rglob("*.mlir")):
                check.mlir_file(path)
    for what in sorted({what for what, _ in check.tally}):
        print(f"{what}: {check.tally[what, True]} of {check.tally[what, True] + check.tally[what, False]}")
    return 0 if check.tally and all(passed for _, passed in check.tally) else 1


if __name__ == "__main__":
    sys.exit(main())
