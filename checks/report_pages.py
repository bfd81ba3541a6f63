"""Opens reports in headless Chromium, and uses them as a reader would, by pointer and by keyboard.

Any console message, script error, dialog or request for another file fails the check. It prints how long the steps
take on a large model, but does not judge that.
"""

import argparse
import html
import json
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import onnx
from onnx import helper
from playwright.sync_api import Browser, CDPSession, Page, expect, sync_playwright

EXAMPLES = Path(__file__).resolve().parents[1] / "examples"
FLAGS = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]
HOSTILE = [
    "</script><img src=x onerror=alert(1)>",
    "<!--<script>",
    '"\'><svg onload=alert(1) a="&lt;\\',
    "=1+1",
    "../../escaped",
    "__proto__",
    "{{script}}",
]
LOOP = """func.func @main(%x: tensor<64xf32>) -> tensor<64xf32> {
  %zero = stablehlo.constant dense<0> : tensor<i32>
  %r:2 = stablehlo.while(%i = %zero, %v = %x) : tensor<i32>, tensor<64xf32> cond {
    %five = stablehlo.constant dense<5> : tensor<i32>
    %more = stablehlo.compare LT, %i, %five : (tensor<i32>, tensor<i32>) -> tensor<i1>
    stablehlo.return %more : tensor<i1>
  } do {
    %one = stablehlo.constant dense<1> : tensor<i32>
    %next = stablehlo.add %i, %one : tensor<i32>
    %w = stablehlo.tanh %v : tensor<64xf32>
    stablehlo.return %next, %w : tensor<i32>, tensor<64xf32>
  }
  return %r#1 : tensor<64xf32>
}"""
SELECTED = '[aria-selected="true"]'
ROWS = "#op-table tbody tr"


@dataclass
class Bench:
    binary: Path
    folder: Path
    browser: Browser

    def write(self, *words: object) -> tuple[Path, Any]:
        """Runs a command with `-o` for a page, and gives that and the command's JSON."""
        page = self.folder / "report.html"
        command = [str(word) for word in (self.binary, *words, "-o", page, "--json")]
        return page, json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)

    @contextmanager
    def open(self, file: Path, width: int = 1200, **options: Any) -> Iterator[Page]:
        faults: list[str] = []
        page = self.browser.new_page(viewport={"width": width, "height": 900}, **options)
        page.on("console", lambda message: faults.append(message.text))
        page.on("pageerror", lambda error: faults.append(str(error)))
        page.on("dialog", lambda dialog: faults.append(f"a dialog: {dialog.message}"))
        page.on("dialog", lambda dialog: dialog.dismiss())
        page.on("request", lambda request: faults.extend({request.url} - {file.as_uri()}))
        try:
            page.goto(file.as_uri())
            yield page
        finally:
            page.close()
            assert not faults, faults

    def chain(self, names: list[str], each: int) -> Path:
        """Ops in a row, with skip connections. They change device, and so partition, after every `each`."""
        nodes = []
        for at, name in enumerate(names):
            reads = [f"{names[at - back]}:0" if at >= back else "x" for back in ((1, 3) if at % 4 == 3 else (1,))]
            node = helper.make_node("Add" if len(reads) == 2 else "Tanh", reads, [f"{name}:0"], name=name)
            node.metadata_props.add(key="tac.device", value=("gpu", "cpu")[at // each % 2])
            if each == 1:
                node.metadata_props.add(key="tac.interface_name", value=name)
            nodes.append(node)
        ends = [helper.make_tensor_value_info(end, onnx.TensorProto.FLOAT, [64, 64]) for end in ("x", f"{names[-1]}:0")]
        graph = helper.make_graph(nodes, names[0], ends[:1], ends[1:])
        onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)]), self.folder / "chain.onnx")
        return self.folder / "chain.onnx"


def expect_shown(page: Page, name: str, partition: str) -> None:
    expect(page.locator("#inspector .full-name")).to_have_text(name)
    expect(page.locator(f"#rails {SELECTED} .tail")).to_have_text(name)
    expect(page.locator(f"#partition-graph {SELECTED} b")).to_have_text(partition)
    expect(page.locator(f"#rails {SELECTED}")).to_be_in_viewport()


def find(page: Page, name: str) -> None:
    """From the search box to the op's place in the graph."""
    page.fill("#search", name.upper())
    page.locator(ROWS).filter(has=page.get_by_text(name, exact=True)).locator(".opener").click()
    page.get_by_role("button", name="Show it in").click()


def by_pointer(bench: Bench) -> None:
    file, plan = bench.write("plan", EXAMPLES / "keypoints.tflite", "--system", "android-litert")
    ops, (first, second) = plan["ops"], plan["partitions"]
    with bench.open(file) as page:
        expect(page.locator("#partition-graph .partition")).to_have_count(2)
        page.locator(".partition", has_text=second["name"]).click()
        expect(page.locator("#rails .tail")).to_have_text([ops[op]["name"] for op in second["ops"]])
        page.locator("#rails .op", has_text="GATHER_ND").click()
        refused = next(op for op in ops if "refused" in op)
        expect(page.locator("#inspector .refusal")).to_have_text(refused["refused"]["gpu"])

        slowest = max(ops, key=lambda op: op["cost_ms"][op["device"]])
        expect(page.locator(f"{ROWS} .tail").first).to_have_text(slowest["name"])
        page.fill("#search", "depthwise BLOCK")
        expect(page.locator(ROWS)).to_have_count(sum(op["type"] == "DEPTHWISE_CONV_2D" for op in ops))
        page.fill("#search", "")
        page.select_option("#device-filter", "cpu")
        expect(page.locator(ROWS)).to_have_count(len(second["ops"]))
        page.locator("#types").get_by_role("button", name="CONV_2D", exact=True).click()
        expect(page.locator(ROWS)).to_have_count(sum(op["type"] == "CONV_2D" for op in ops))

        dot = page.locator("#rooflines .plot").nth(1).locator("[data-op]").last
        name = ops[int(dot.get_attribute("data-op") or "")]["name"]
        dot.hover()
        expect(page.locator("#tip")).to_contain_text(name)
        dot.click()
        expect_shown(page, name, first["name"])

        page.locator(".partition", has_text=second["name"]).click()
        page.locator("#tracks text.op").first.hover(force=True)
        name = page.inner_text("#tip").splitlines()[1]
        page.mouse.down()
        page.mouse.up()
        expect_shown(page, name, first["name"])


def by_keyboard(bench: Bench) -> None:
    names = [f"op{at:02}" for at in range(60)]
    file, plan = bench.write("plan", bench.chain(names, 20))
    partitions = [partition["name"] for partition in plan["partitions"]]
    with bench.open(file) as page:
        for _ in range(40):
            if page.evaluate("document.activeElement.id") != "partition-graph":
                page.keyboard.press("Tab")
        for key in ("End", "ArrowLeft", "Enter", "End", "ArrowUp"):
            page.keyboard.press(key)
        expect_shown(page, "op38", partitions[1])

        page.keyboard.press("/")
        page.keyboard.type("op59")
        page.locator(".opener").press("Enter")
        for key in ("Tab", "Enter"):
            page.keyboard.press(key)
        expect_shown(page, "op56", partitions[2])

        axis = page.locator("#tracks .axis text").first
        for key in ("+", "ArrowRight"):
            page.locator("#tracks").press(key)
        expect(axis).not_to_have_text("0")
        page.keyboard.press("0")
        expect(axis).to_have_text("0")

    with bench.open(file, width=360, color_scheme="dark") as page:
        assert page.evaluate("document.documentElement.scrollWidth") == 360, "a narrow page scrolls sideways"
        find(page, "op21")
        expect_shown(page, "op21", partitions[1])
        expect(page.locator("body")).to_have_css("background-color", "rgb(15, 18, 24)")
        page.click("#theme")
        expect(page.locator("body")).to_have_css("background-color", "rgb(245, 246, 248)")

    notebook = bench.folder / "notebook.html"
    document = html.escape(file.read_text("utf-8"))
    frame = f'<iframe hidden sandbox="allow-scripts" width=900 height=700 srcdoc="{document}">'
    notebook.write_text(f'<meta charset="utf-8">{frame}</iframe>', "utf-8")
    with bench.open(notebook) as page:
        page.locator("iframe").evaluate("frame => frame.hidden = false")
        expect(page.frame_locator("iframe").locator("#rails [role=option]").nth(9)).to_be_attached()
        page.frame_locator("iframe").get_by_role("link", name="Ops", exact=True).click()
        expect(page.frame_locator("iframe").locator(ROWS).first).to_be_in_viewport()


def inside_a_loop(bench: Bench) -> None:
    """A body has partitions where the host runs it, and is drawn whole where its caller's device does."""
    model = bench.folder / "loop.mlir"
    model.write_text(LOOP)
    for device in ("cpu", "tpu"):
        file, plan = bench.write("plan", model, "--system", "tpu-v5e", "--policy", f"only:{device}")
        assert bool(plan["bodies"]) == (device == "cpu")
        with bench.open(file) as page:
            page.locator("#rails .op", has_text="while").click()
            page.locator("#inspector dd").last.get_by_role("button").last.click()
            expect(page.locator("#graph-summary")).to_contain_text("5 runs")
            expect(page.locator("#rails .op", has_text="tanh")).to_be_visible()


def hostile_names(bench: Bench) -> None:
    model = bench.chain(HOSTILE, 1).rename(bench.folder / "&lt;'{{data}}.onnx")
    with bench.open(bench.write("plan", model)[0]) as page:
        expect(page.locator("h1")).to_have_text(model.name)
        for name in HOSTILE:
            find(page, name)
            expect_shown(page, name, name)
        expect(page.locator("img, [onload], [onerror]")).to_have_count(0)
        expect(page.locator("script")).to_have_count(2)


def sweep(bench: Bench) -> None:
    picture = bench.folder / "plots.svg"
    file, study = bench.write("sweep", EXAMPLES / "gpu-study.toml", "-o", picture)
    rows = "#point-table tbody tr"
    with bench.open(file) as page:
        expect(page.locator(rows)).to_have_count(len(study["points"]))
        page.get_by_role("button", name="gpu.cores").click()
        expect(page.locator(f"{rows} td").first).to_have_text("14")
        page.fill("#search", "102.4")
        expect(page.locator(rows)).to_have_count(5)
        dots = page.locator("circle").count() - page.locator("nav circle").count()
    with bench.open(picture) as page:
        expect(page.locator("circle")).to_have_count(dots)


def large(bench: Bench, count: int, each: int) -> None:
    names = [f"/encoder/layer.{at // 50}/block/op_{at:07}" for at in range(count)]
    file, plan = bench.write("plan", bench.chain(names, each))
    print(f"{count} ops in {len(plan['partitions'])} partitions: {file.stat().st_size / 1e6:.1f} MB")
    with bench.open(file) as page:
        session = page.context.new_cdp_session(page)
        session.send("Performance.enable", {"timeDomain": "threadTicks"})
        steps = {
            "the first search": "search.value = 'layer.7'; search.dispatchEvent(new Event('input'))",
            "another search": "search.value = 'tanh op_'; search.dispatchEvent(new Event('input'))",
            "sorting by name": "document.querySelector('th.name button').click()",
            "zooming the timeline": "document.getElementById('zoom-in').click()",
            "the next partition": "document.getElementById('next-partition').click()",
        }
        page.reload()
        used = cpu_ms(session)
        print(f"  {used:6.0f} ms of the page's thread to load")
        for name, script in steps.items():
            page.evaluate(
                f"() => {{ {script}; return new Promise((go) => requestAnimationFrame(() => setTimeout(go))) }}"
            )
            before, used = used, cpu_ms(session)
            print(f"  {used - before:6.0f} ms for {name}")
        find(page, names[-2])
        expect_shown(page, names[-2], plan["partitions"][-1]["name"])
        elements = page.evaluate("document.querySelectorAll('*').length")
        assert elements < 3000, f"the page has {elements} elements, so it grows with the model"


def cpu_ms(session: CDPSession) -> float:
    metrics = session.send("Performance.getMetrics")["metrics"]
    return next(metric["value"] for metric in metrics if metric["name"] == "ThreadTime") * 1e3


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--bin", type=Path, default=Path("target/release/opsplit"))
    parser.add_argument("--ops", type=int, default=50_000, help="the size of the large model")
    args = parser.parse_args()
    chromium = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
    if not chromium:
        parser.error("there is no chromium on PATH")

    expect.set_options(timeout=30_000)
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=FLAGS)
        bench = Bench(args.bin, Path(folder).resolve(), browser)
        for check in (by_pointer, by_keyboard, inside_a_loop, hostile_names, sweep):
            check(bench)
            print(f"{check.__name__}: passed")
        for each in (10, args.ops):
            large(bench, args.ops, each)
    return 0


if __name__ == "__main__":
    sys.exit(main())
