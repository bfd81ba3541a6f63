// All that is known of one op, and of one partition.

function few(items, show, most = 8) {
  const rest = items.length - most;
  return [items.slice(0, most).map(show), rest > 0 && el("span", { class: "muted" }, `and ${grouped(rest)} more`)];
}

const opLink = (op) => (op.idle ? el("span", { title: op.name }, op.type) : link(op.type, () => showOp(op)));

function bodyLink(index) {
  const graph = graphs.find((graph) => graph.index === index);
  return graph ? link(graphName(index), () => showGraph(graph)) : el("span", {}, graphName(index));
}

function opDetails(op) {
  const { usage } = op;
  const facts = [
    ["Place", `op ${op.index} of ${graphName(op.graph)}`],
    ["Result", op.result],
    ["Work", op.bytes > 0 && `${count(op.operations)} operations, ${bytes(op.bytes)}`],
    ["Runs", op.runs > 1 && `${grouped(op.runs)} times; each figure is for one`],
    ["Chip", usage?.cycles > 0 && `${counted(usage.cycles, "cycle")}, bound by ${usage.bound}`],
    ["Use", usage?.cycles > 0 && `${percent(usage.utilisation)} of the unit, ${percent(usage.padding_waste)} padding`],
    ["Fused with", op.fused !== undefined && opLink(ops[op.fused])],
    ["Reads", op.reads?.length > 0 && few(op.reads, (position) => opLink(ops[position]))],
    ["Bodies", op.bodies && few(op.bodies, bodyLink)],
  ];
  const known = facts.filter(([, value]) => value);
  return el(
    "div",
    { class: "details" },
    el("div", {}, el("h3", {}, op.type, tags(op)), el("p", { class: "full-name" }, op.name)),
    !op.idle &&
      el(
        "div",
        { class: "costs" },
        devices.map((_, device) => costOn(op, device)),
      ),
    op.isStranded && el("p", { class: "muted" }, "It would run on an accelerator if other ops were not refused."),
    el(
      "dl",
      {},
      known.map(([name, value]) => [el("dt", {}, name), el("dd", {}, value)]),
    ),
  );
}

function costOn(op, device) {
  const ms = op.costs[device];
  const answer = (answers) => byDevice(answers).find(([name]) => name === devices[device].name)?.[1];
  const [refusal, rewrites] = [answer(op.refused), answer(op.rewrites)];
  const width = 100 * (ms / Math.max(...op.costs) || 0);
  const bar = el("span", { class: device === op.device ? "solid" : "faint", style: `${tint(device)}width:${width}%` });
  return [
    chip(device),
    ms === null
      ? el("span", { class: "refusal" }, refusal ?? "It cannot run there.")
      : [el("div", { class: "bar" }, bar), el(device === op.device ? "b" : "span", {}, time(ms))],
    rewrites && el("span", { class: "remark muted" }, `by ${rewrites.join(" + ")}`, refusal && `, since ${refusal}`),
  ];
}

function partitionDetails(partition) {
  const { graph, incoming, outgoing } = partition;
  const [copyMs, copyBytes] = [sum(incoming, (edge) => edge.ms), sum(incoming, (edge) => edge.bytes)];
  const facts = [
    counted(partition.size, "op"),
    partition.type?.toLowerCase().replace("_", " "),
    `compute ${time(Math.max(0, partition.ms - partition.launch))}`,
    partition.launch > 0 && `launch ${time(partition.launch)}`,
    copyMs > 0 && `copies in ${time(copyMs)}, ${bytes(copyBytes)}`,
  ];
  const side = (title, edges, end, beyond) => {
    const line = (edge) => {
      const other = graph.partitions[edge[end] - 1];
      const name = other ? link(other.name, () => showPartition(other)) : beyond;
      const copy = edge.ms > 0 && ` (${bytes(edge.bytes)}, ${time(edge.ms)})`;
      return el(
        "li",
        {},
        name,
        copy,
        ": ",
        few(edge.tensors, (tensor) => el("code", {}, tensor)),
      );
    };
    return edges.length > 0 && el("div", {}, el("b", {}, title), el("ul", {}, few(edges, line, 200)));
  };
  return el(
    "details",
    {},
    el("summary", {}, el("b", {}, partition.name), chip(partition.device), facts.filter(Boolean).join(" · ")),
    el("div", { class: "tensors" }, side("From", incoming, "from", "inputs"), side("To", outgoing, "to", "outputs")),
  );
}
