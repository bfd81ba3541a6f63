// Links a plan's data both ways, and names its parts.

const { devices, graphs, ops } = data;
const sum = (items, of) => items.reduce((total, item) => total + of(item), 0);
const graphName = (index) => data.graphNames[index] ?? `graph ${index}`;

ops.forEach((op, position) => {
  op.position = position;
  op.ms = op.device === null ? null : op.costs[op.device];
});
for (const position of data.stranded) ops[position].isStranded = true;

// A body that runs whole on its caller's device is no function of the plan. It is drawn as one, to drill down into.
const outlined = new Set(graphs.map((graph) => graph.index));
for (const [index, inner] of Map.groupBy(
  ops.filter((op) => !op.idle && !outlined.has(op.graph)),
  (op) => op.graph,
)) {
  const [{ device, runs = 1 }] = inner;
  const whole = { name: graphName(index), device, ms: sum(inner, (op) => op.ms), launch: 0, size: inner.length };
  const edges = [0, 1].map((from) => ({ from, to: from + 1, tensors: [], bytes: 0, ms: 0 }));
  graphs.push({ index, runs, edges, partitions: [{ ...whole, ops: inner.map((op) => op.position) }] });
}

for (const graph of graphs) {
  graph.partitions.forEach((partition, at) => {
    Object.assign(partition, { graph, at, incoming: [], outgoing: [] });
    partition.ops = partition.ops.map((position, row) => Object.assign(ops[position], { partition, row }));
  });
  for (const edge of graph.edges) {
    graph.partitions[edge.from - 1]?.outgoing.push(edge);
    graph.partitions[edge.to - 1]?.incoming.push(edge);
  }
}

const slowest = (items) => items.reduce((best, item, at) => (item.ms > items[best].ms ? at : best), 0);
const tint = (device) => `--c:${devices[device].colour};`;
const chip = (device) => el("span", { class: "chip", style: tint(device) }, devices[device].name);
const byDevice = (answers) => Object.entries(answers ?? {});

// Each with its name and its test.
const STATES = [
  ["refused", (op) => op.refused],
  ["stranded", (op) => op.isStranded],
  ["rewritten", (op) => byDevice(op.rewrites).some(([device]) => device === devices[op.device].name)],
  ["pinned", (op) => op.pinned],
  ["fused", (op) => op.fused !== undefined],
  ["folded", (op) => op.idle === "folded"],
  ["unreached", (op) => op.idle === "unreached"],
];
const tags = (op) => STATES.map(([name, holds]) => holds(op) && el("span", { class: `tag ${name}` }, name));
