// The partition graph: a lane for each device, with its partitions from left to right in run order.

const GRAPH = { lane: 84, card: 52, width: 136, pitch: 216, port: 64 };

function partitionGraph(onSelect) {
  const view = byId("partition-graph");
  let graph, lanes, pitch, margin;

  // A place is 0 for the graph's inputs, then one for each partition, and last one for its outputs.
  const isPort = (place) => !graph.partitions[place - 1];
  const laneOf = (place) => lanes.indexOf(graph.partitions[place - 1]?.device ?? 0);
  const y = (place) => GRAPH.lane * (laneOf(place) + 0.5);
  const half = (place) => (isPort(place) ? GRAPH.port : GRAPH.width) / 2;
  function x(place) {
    if (place === 0) return 12 + half(place);
    if (isPort(place)) return 2 * margin + pitch * graph.partitions.length - 12 - half(place);
    return margin + pitch * (place - 0.5);
  }

  // An edge that skips partitions runs along the top of its source's lane.
  function route({ from, to }) {
    const [start, end] = [x(from) + half(from), x(to) - half(to) - 5];
    const bend = (x0, y0, x1, y1) => `C${(x0 + x1) / 2} ${y0} ${(x0 + x1) / 2} ${y1} ${x1} ${y1}`;
    if (to === from + 1) return `M${start} ${y(from)}${bend(start, y(from), end, y(to))}`;
    const gutter = GRAPH.lane * laneOf(from) + 5 + 3 * (from % 3);
    const arrival = bend(end - 50, gutter, end, y(to));
    return `M${start} ${y(from)}${bend(start, y(from), start + 36, gutter)}H${end - 50}${arrival}`;
  }

  function edges(first, end, selected) {
    const isShown = (place) => place >= first && place <= end + 1;
    const shown = graph.edges.filter((edge) => isShown(edge.from) || isShown(edge.to)).slice(0, 600);
    const arrows = shown.map((edge) => {
      const isSelected = edge.from === selected + 1 || edge.to === selected + 1;
      const head = `M${x(edge.to) - half(edge.to) - 7} ${y(edge.to) - 4}l7 4l-7 4z`;
      const kind = `${edge.ms > 0 ? "copy" : ""} ${isSelected ? "selected" : ""}`;
      return svg("g", { class: kind }, svg("path", { d: route(edge) }), svg("path", { class: "head", d: head }));
    });
    const labels = [...Map.groupBy(shown, (edge) => edge.to)].filter(([place]) => isShown(place));
    return svg(
      "svg",
      { "aria-hidden": "true" },
      arrows,
      labels.map(([place, incoming]) => copies(place, incoming)),
    );
  }

  // Beside the arrow's head, on the side that the edge does not come from.
  function copies(place, incoming) {
    const ms = sum(incoming, (edge) => edge.ms);
    const top = y(place) + (laneOf(place - 1) > laneOf(place) ? -22 : 18);
    const line = (text, below) => svg("text", { x: x(place) - half(place) - 6, y: top + below }, text);
    return ms > 0 && [line(time(ms), 0), line(bytes(sum(incoming, (edge) => edge.bytes)), 13)];
  }

  const box = (place, height) =>
    `left:${x(place) - half(place)}px;top:${y(place) - height / 2}px;width:${2 * half(place)}px;height:${height}px;`;
  const port = (place, name) => el("div", { class: "port", "aria-hidden": "true", style: box(place, 26) }, name);
  const card = (partition, option) =>
    el(
      "div",
      {
        ...option(partition.at),
        class: "partition",
        style: box(partition.at + 1, GRAPH.card) + tint(partition.device),
      },
      el("b", { title: partition.name }, partition.name),
      el("span", { class: "unseen" }, ` on ${devices[partition.device].name}, `),
      el("span", {}, `${counted(partition.size, "op")} · ${time(partition.ms)}`),
    );

  const list = strip(view, {
    isHorizontal: true,
    draw: (first, end, selected, option) => [
      edges(first, end, selected),
      port(0, "inputs"),
      graph.partitions.slice(first, end).map((partition) => card(partition, option)),
      port(graph.partitions.length + 1, "outputs"),
    ],
    onSelect: (at) => onSelect(graph.partitions[at]),
  });

  // A few partitions spread out to fill the view.
  function fit() {
    const { length } = graph.partitions;
    const ends = 2 * (12 + GRAPH.port);
    const gap = Math.max(GRAPH.pitch - GRAPH.width, (view.clientWidth - ends - length * GRAPH.width) / (length + 1));
    [pitch, margin] = [GRAPH.width + gap, (ends + gap) / 2];
    list.resize({ length, pitch, margin });
  }

  function show(shown, at = slowest(shown.partitions)) {
    if (shown !== graph) {
      graph = shown;
      lanes = [...new Set([0, ...graph.partitions.map((partition) => partition.device)])].sort((a, b) => a - b);
      const name = (device) => el("div", { style: `height:${GRAPH.lane}px` }, chip(device));
      setChildren(byId("lane-names"), lanes.map(name));
      view.firstChild.style.height = `${GRAPH.lane * lanes.length}px`;
      view.style.setProperty("--lane", `${GRAPH.lane}px`);
      const copied = sum(graph.edges, (edge) => edge.bytes);
      const runs = graph === graphs[0] ? "" : `, in each of ${counted(graph.runs, "run")}`;
      byId("graph-summary").textContent =
        `${counted(graph.partitions.length, "partition")}; ${copied ? bytes(copied) : "nothing"} copied${runs}`;
      byId("graph").selectedIndex = graphs.indexOf(graph);
      byId("partition").hidden = byId("drill").hidden = graph.partitions.length === 0;
      fit();
    }
    list.select(at);
  }

  setChildren(
    byId("graph"),
    graphs.map((graph) => el("option", {}, graphName(graph.index))),
  );
  byId("graph").hidden = graphs.length === 1;
  byId("graph").addEventListener("change", (event) => show(graphs[event.target.selectedIndex]));
  byId("previous-partition").addEventListener("click", () => list.step(-1));
  byId("next-partition").addEventListener("click", () => list.step(1));
  view.addEventListener("keydown", (event) => event.key === "Enter" && byId("rails").focus());
  show(graphs[0]);
  onResize(view, fit);
  return { show };
}
