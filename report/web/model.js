// Links a plan's data both ways, and names its parts.

const { devices, graphs, ops } = data;

ops.forEach((op, position) => {
  op.position = position;
  op.ms = op.device === null ? null : op.costs[op.device];
});
for (const position of data.stranded) ops[position].isStranded = true;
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

const sum = (items, of) => items.reduce((total, item) => total + of(item), 0);
const graphName = (index) => data.graphNames[index] ?? `graph ${index}`;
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
