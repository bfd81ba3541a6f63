// One partition's ops in run order, with the tensors between them drawn as rails beside the list.

const RAIL = { row: 28, gap: 12, most: 12 };

// Each op holds a rail from its own row to that of its last reader.
function layRails(partition) {
  const sources = partition.ops.map(({ reads = [], row }) =>
    reads.map((position) => ops[position]).filter((source) => source.partition === partition && source.row < row),
  );
  const lastReader = partition.ops.map((_, row) => row);
  sources.forEach((read, row) => read.forEach((source) => (lastReader[source.row] = row)));
  const heldUntil = Array(RAIL.most).fill(-1);
  let width = 1;
  // With every rail taken, an op stands beside them and its edges are left out.
  const rails = lastReader.map((last, row) => {
    const free = heldUntil.findIndex((until) => until <= row);
    if (free >= 0) heldUntil[free] = last;
    const rail = free >= 0 ? free : RAIL.most;
    width = Math.max(width, rail + 1);
    return rail;
  });
  return { sources, lastReader, rails, width, longest: partition.ops[slowest(partition.ops)]?.ms };
}

function railsView() {
  let partition, layout;
  const x = (row) => 18 + RAIL.gap * layout.rails[row];
  const y = (row) => RAIL.row * (row + 0.5);

  function drawing(first, end, selected) {
    const hasRail = (row) => layout.rails[row] < RAIL.most;
    let path = "";
    for (let row = 0; row < end; row++) {
      const last = layout.lastReader[row] - 1;
      if (last > row && last >= first && hasRail(row)) {
        path += `M${x(row)} ${y(Math.max(row, first))}V${y(Math.min(last, end))}`;
      }
    }
    const dots = [];
    for (let row = first; row < end; row++) {
      for (const source of layout.sources[row].filter((source) => hasRail(source.row))) {
        const middle = y(row - 0.5);
        path += `M${x(source.row)} ${y(row - 1)}C${x(source.row)} ${middle} ${x(row)} ${middle} ${x(row)} ${y(row)}`;
      }
      const kind = partition.ops[row].fused === undefined ? "kernel" : "fused";
      dots.push(svg("circle", { class: kind, cx: x(row), cy: y(row), r: row === selected ? 5 : 3.5 }));
    }
    return svg("svg", { "aria-hidden": "true" }, svg("path", { d: path }), dots);
  }

  function item(op, option) {
    const place = `top:${RAIL.row * op.row}px;height:${RAIL.row}px;padding-left:${20 + RAIL.gap * layout.width}px`;
    const share = el("span", { class: "solid", style: `width:${100 * (op.ms / layout.longest || 0)}%` });
    return el(
      "div",
      { ...option(op.row), class: "op", style: place },
      el("b", { class: op.refused && "refusal" }, op.type),
      tail(op.name),
      el("span", { class: "bar" }, share),
      el("span", { class: "amount" }, op.ms === 0 && op.fused !== undefined ? "fused" : time(op.ms)),
    );
  }

  const list = strip(byId("rails"), {
    draw: (first, end, selected, option) => [
      partition.ops.slice(first, end).map((op) => item(op, option)),
      drawing(first, end, selected),
    ],
    onSelect: (row) => setChildren(byId("inspector"), opDetails(partition.ops[row])),
  });

  function show(shown) {
    partition = shown;
    layout = partition.layout ??= layRails(partition);
    byId("rails").setAttribute("style", tint(partition.device));
    list.resize({ length: partition.ops.length, pitch: RAIL.row });
    setChildren(
      byId("inspector"),
      el("p", { class: "muted" }, "A plan does not list the ops inside an ONNX function."),
    );
    list.select(slowest(partition.ops));
  }

  return { show, select: list.select };
}
