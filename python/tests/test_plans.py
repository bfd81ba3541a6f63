import json
from pathlib import Path
from typing import Any, get_type_hints

import numpy as np
import onnxruntime
import pandas
import pytest
from support import command, dense, printed

import opsplit

ROWS = {"rows": 4096}


@pytest.mark.parametrize(
    ("keywords", "flags"),
    [
        ({}, ""),
        ({"policy": "only:gpu", "pin": {"sec*": "cpu"}}, "--policy only:gpu --pin sec*=cpu"),
        (
            {"set": {"gpu.memory.bandwidth": "2x", "gpu.runtime.max_partitions": 1}},
            "--set gpu.memory.bandwidth=2x --set gpu.runtime.max_partitions=1",
        ),
        ({"objective": "throughput", "accelerators": 2}, "--objective throughput --accelerators 2"),
        ({"rate": 0.5, "no_rewrites": True}, "--rate 0.5 --no-rewrites"),
        ({"form": "split", "ignore_annotations": False, "policy": None}, "--form split"),
        ({"placement": ["gpu", "cpu", "cpu"]}, "--placement placement.json"),
    ],
)
def test_keywords_plan_as_the_flags_do(keywords: dict[str, Any], flags: str) -> None:
    Path("placement.json").write_text('["gpu", "cpu", "cpu"]')
    expected = command(f"plan dense.onnx --dim rows=4096 {flags}")
    assert opsplit.plan("dense.onnx", dim=ROWS, **keywords).to_dict() == expected
    model = opsplit.load("dense.onnx", dim=ROWS)
    assert opsplit.plan(model, opsplit.System(), **keywords).to_dict() == expected


def test_the_types_are_those_of_the_schema() -> None:
    schema = json.loads(printed("schema plan"))
    plan = opsplit.plan("keypoints.tflite", "android-litert")
    for name in schema["properties"].keys() - {"version"}:
        assert getattr(plan, name) == plan.to_dict()[name]
    named = {"PlannedOp": opsplit.Op, "Partition": opsplit.Partition, "Transfer": opsplit.Transfer}
    for name, typed in (named | {"Baselines": opsplit.Baselines}).items():
        assert get_type_hints(typed).keys() == schema["$defs"][name]["properties"].keys()


def test_records_make_a_frame_that_adds_up_to_the_plan() -> None:
    plan = opsplit.plan("keypoints.tflite", "android-litert")
    ops = pandas.DataFrame(plan.records())
    assert list(ops.name) == [op["name"] for op in plan.ops]
    assert list(ops.state) == [op["state"] for op in plan.ops]
    assert ops.ms.sum() == pytest.approx(plan.compute_ms)
    for part in plan.partitions:
        inside = ops[ops.partition == part["name"]]
        assert (list(inside.index), set(inside.device)) == (sorted(part["ops"]), {part["device"]})
        assert inside[part["device"] + "_ms"].sum() + part["launch_ms"] == pytest.approx(part["cost_ms"])
    assert list(ops[ops.gpu_refusal.notna()].type) == list(ops[ops.gpu_ms.isna()].type) == ["GATHER_ND"]
    assert pandas.DataFrame(plan.transfers).bytes.sum() == sum(copy["bytes"] for copy in plan.transfers) > 0


@pytest.mark.parametrize(
    ("keywords", "error", "message"),
    [
        ({"system": "lapto"}, opsplit.TargetError, "did you mean `laptop`"),
        ({"set": {"gpu.memory.bandwith": "2x"}}, opsplit.TargetError, "did you mean"),
        ({"pin": {"squash": "gpu"}}, opsplit.PlanError, "is impossible"),
        ({"objective": "speed"}, ValueError, "latency, overlap, throughput"),
        ({"accelerators": 10**9}, ValueError, "accelerators"),
        ({"rate": float("nan")}, ValueError, "positive number"),
        ({"rate": 5, "accelerators": 2}, ValueError, "cannot be used with"),
        ({"placement": ["cpu"] * 3, "policy": "runtime"}, ValueError, "cannot be used with"),
        ({"pins": {"first": "cpu"}}, TypeError, "did you mean 'pin'"),
    ],
)
def test_bad_requests_raise(keywords: dict[str, Any], error: type[Exception], message: str) -> None:
    with pytest.raises(error, match=message):
        opsplit.plan("dense.onnx", dim=ROWS, **keywords)


def test_a_plan_is_saved_for_the_command_and_read_from_it() -> None:
    plan = opsplit.plan("dense.onnx", dim=ROWS)
    assert printed("plan dense.onnx --dim rows=4096").startswith(str(plan))
    assert opsplit.Plan.from_json(printed("plan dense.onnx --dim rows=4096 --json")) == plan
    plan.save("plan.json")
    assert opsplit.Plan.read("plan.json") == plan
    expected = command("export dense.onnx --plan plan.json -o placed.onnx")
    written = Path("placed.onnx").read_bytes()
    assert opsplit.export("dense.onnx", plan, "placed.onnx") == expected
    assert Path("placed.onnx").read_bytes() == written


def test_a_model_from_memory_exports_to_files_that_compute_the_same() -> None:
    model = opsplit.load(dense(), dim={"rows": 4})
    plan = opsplit.plan(model, policy="only:gpu", form="split")
    manifest = opsplit.export(model, plan, "parts")["manifest"]
    assert manifest and [part["device"] for part in manifest["parts"]] == ["gpu", "cpu", "gpu"]
    held = {"x": np.ones((1, 4, 256), np.float32)}
    [expected] = onnxruntime.InferenceSession("dense.onnx").run(None, held)
    for part in manifest["parts"]:
        [source], [result] = part["inputs"], part["outputs"]
        session = onnxruntime.InferenceSession(Path("parts", part["file"]))
        [held[result["name"]]] = session.run(None, {source["name"]: held[source["name"]]})
    np.testing.assert_allclose(held["y"], expected, rtol=1e-5)


def test_an_export_spares_its_input_and_refuses_another_model() -> None:
    plan = opsplit.plan("dense.onnx", dim=ROWS)
    with pytest.raises(opsplit.OutputError, match="one of the inputs"):
        opsplit.export("dense.onnx", plan, "dense.onnx")
    with pytest.raises(opsplit.PlanError, match="model"):
        opsplit.export(opsplit.load("keypoints.tflite"), plan, "placed.tflite")
    with pytest.raises(opsplit.OutputError, match=r"\.json"):
        plan.save("dense.onnx")


def test_systems_are_listed_changed_and_written() -> None:
    assert opsplit.systems() == command("targets")["systems"]
    faster = opsplit.System(opsplit.System("coral-usb3"), set={"tpu.clock": "2x"})
    assert (faster.name, faster.devices) == ("coral-usb3", ["cpu", "tpu"])
    assert faster.to_dict() == command("targets coral-usb3 --set tpu.clock=2x")
    assert opsplit.System.from_toml(faster.to_toml()) == faster != opsplit.System("coral-usb3")
