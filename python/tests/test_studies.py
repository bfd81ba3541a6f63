import pickle
import signal
from html.parser import HTMLParser
from pathlib import Path
from typing import Any, get_type_hints

import numpy as np
import pandas
import pytest
from support import command, dense, printed

import opsplit


def test_a_sweep_is_the_commands() -> None:
    vary = {"dim.rows": np.array([1, 4096]), "gpu.memory.bandwidth": "1x..4x:x2"}
    sweep = opsplit.sweep(Path("dense.onnx"), ["laptop", opsplit.System("h100")], vary=vary, cost="gpu.cores")
    words = "sweep dense.onnx --system laptop --system h100 --vary dim.rows=1,4096"
    words += " --vary gpu.memory.bandwidth=1x..4x:x2 --cost gpu.cores"
    expected = command(words + " -o theirs.csv -o theirs.svg")
    assert sweep.to_dict() == expected and len(sweep.points) == 12
    assert all(getattr(sweep, name) == expected[name] for name in expected.keys() - {"version"})
    assert str(sweep) == printed(words)
    for extension in ("csv", "svg"):
        sweep.save(f"ours.{extension}")
        assert Path(f"ours.{extension}").read_bytes() == Path(f"theirs.{extension}").read_bytes()
    frame, table = pandas.DataFrame(sweep.records()), pandas.read_csv("theirs.csv")
    assert list(frame.columns) == list(table.columns)
    assert list(frame.predicted_ms) == pytest.approx(list(table.predicted_ms))
    assert pickle.loads(pickle.dumps(sweep)) == sweep


def test_a_sweep_takes_named_models_with_their_own_sizes() -> None:
    models = {"short": opsplit.load(dense(), dim={"rows": 2}), "long": opsplit.load(dense(), dim={"rows": 900})}
    rows = opsplit.sweep(models, vary={"gpu.clock": ["2x"]}, policy="only:gpu").records()
    plans = {name: opsplit.plan(model, set={"gpu.clock": "2x"}, policy="only:gpu") for name, model in models.items()}
    assert {row["model"]: row["predicted_ms"] for row in rows} == pytest.approx(
        {name: plan.predicted_ms for name, plan in plans.items()}
    )


def test_a_sweep_tells_models_of_one_name_apart() -> None:
    Path("old").mkdir()
    Path("old/dense.onnx").write_bytes(Path("dense.onnx").read_bytes())
    sweep = opsplit.sweep(["dense.onnx", "old/dense.onnx", dense(), dense()], vary={"dim.rows": [1]})
    assert sweep.models == ["dense.onnx", "old/dense.onnx", "model #3", "model #4"]


def test_a_study_is_read_from_its_file() -> None:
    Path("study.toml").write_text('version = 1\nmodels = ["keypoints.tflite"]\nvary."gpu.cores" = [1, 8]')
    assert opsplit.sweep("study.toml", threads=1).to_dict() == command("sweep study.toml")
    with pytest.raises(TypeError, match="takes only"):
        opsplit.sweep("study.toml", rank=True)


@pytest.mark.parametrize(
    ("keywords", "error", "message"),
    [
        ({"vary": {"gpu.cores": []}}, opsplit.StudyError, "no values"),
        ({"vary": {"gpu.core": [1]}}, opsplit.Error, "gpu.cores"),
        ({"vary": ["gpu.cores=1,2"]}, TypeError, "takes a dict"),
        ({"cost": "1 +"}, opsplit.StudyError, r"1 \+"),
        ({"system": []}, opsplit.StudyError, "system"),
    ],
)
def test_bad_studies_raise(keywords: dict[str, Any], error: type[Exception], message: str) -> None:
    with pytest.raises(error, match=message):
        opsplit.sweep("keypoints.tflite", **keywords)


def test_ctrl_c_stops_a_sweep_that_is_under_way() -> None:
    seen = []

    def interrupt(done: int, total: int) -> None:
        seen.append((done, total))
        if done:
            signal.raise_signal(signal.SIGINT)

    signal.signal(signal.SIGINT, signal.default_int_handler)
    with pytest.raises(KeyboardInterrupt):
        opsplit.sweep("keypoints.tflite", vary={"gpu.cores": "1..500", "cpu.cores": "1..500"}, progress=interrupt)
    assert 0 < seen[-1][0] < seen[-1][1] == 250_000


def test_explanations_are_the_commands() -> None:
    words = "explain keypoints.tflite --system android-litert"
    whole = opsplit.explain("keypoints.tflite", "android-litert")
    assert (whole.to_dict(), str(whole)) == (command(words), printed(words))
    assert whole.verdict.keys() == get_type_hints(opsplit.Verdict).keys()
    assert set(pandas.DataFrame(whole.advice).columns) == get_type_hints(opsplit.Advice).keys()
    one = opsplit.explain("keypoints.tflite", "android-litert", op="type:GATHER_ND")
    assert (one.to_dict(), str(one)) == (command(words + " type:GATHER_ND"), printed(words + " type:GATHER_ND"))
    for result in (whole, one):
        assert get_type_hints(type(result)).keys() <= result.to_dict().keys()
        assert pickle.loads(pickle.dumps(result)).to_dict() == result.to_dict()
    with pytest.raises(opsplit.PlanError, match="nothing"):
        opsplit.explain("keypoints.tflite", op="nothing")


class Tags(HTMLParser):
    def __init__(self, text: str) -> None:
        super().__init__()
        self.found: list[tuple[str, dict[str, str | None]]] = []
        self.feed(text)

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        self.found.append((tag, dict(attrs)))


def test_a_notebook_gets_the_report_in_one_frame_whatever_the_names() -> None:
    model = opsplit.load(dense('"></iframe></script><img src=x>'), name='"><img>.onnx', dim={"rows": 4096})
    plan = opsplit.plan(model)
    for result in (plan, pickle.loads(pickle.dumps(plan)), opsplit.sweep(model, vary={"gpu.cores": [1, 2]})):
        [(tag, attributes)] = Tags(result._repr_html_()).found
        assert (tag, attributes["sandbox"], attributes["srcdoc"]) == ("iframe", "allow-scripts", result.to_html())
        inside = {tag for tag, _ in Tags(result.to_html()).found}
        assert "body" in inside and "img" not in inside


def test_a_plans_report_is_the_commands() -> None:
    printed("plan keypoints.tflite -o theirs.html")
    opsplit.plan("keypoints.tflite").save("ours.html")
    assert Path("ours.html").read_bytes() == Path("theirs.html").read_bytes()
