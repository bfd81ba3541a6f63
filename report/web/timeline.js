// One run in time: a track for each device and link, which zooms down to single ops.

const TRACK = { axis: 26, bar: 20, gap: 2, padding: 8 };

// A track's rows hold spans in order of time: a device's partitions and then their ops, or a link's copies.
function tracksOf(tasks) {
  const partitions = new Map(graphs[0].partitions.map((partition) => [partition.name, partition]));
  const order = (task) => (task.from === null ? task.device : (task.from + 1) * devices.length + task.device);
  const groups = Map.groupBy(
    tasks.toSorted((a, b) => order(a) - order(b) || a.start - b.start),
    order,
  );
  return [...groups.values()].map((tasks) => {
    const [{ from, device }] = tasks;
    const slack = (task) => (task.slack > 0 ? `, with ${time(task.slack)} of slack` : "");
    const span = (task, kind) => ({ ...task, kind, label: task.name, remark: slack(task) });
    if (from !== null) {
      const name = el("span", { class: "muted" }, `${devices[from].name} → ${devices[device].name}`);
      return { name, device, rows: [tasks.map((task) => span(task, "copy"))] };
    }
    const spans = tasks.map((task) => ({ ...span(task, "whole"), partition: partitions.get(task.name) }));
    return { name: chip(device), device, rows: [spans, spans.flatMap(opSpans)] };
  });
}

function opSpans({ start, partition }) {
  const spans = [{ start, ms: partition.launch, kind: "launch", label: "launch", partition }];
  start += partition.launch;
  for (const op of partition.ops) {
    spans.push({ start, ms: op.ms, kind: "op", label: op.type, op });
    start += op.ms;
  }
  return spans.filter((span) => span.ms > 0);
}

function timeline(view) {
  const tracks = tracksOf(data.tasks);
  const total = data.tasks.reduce((end, task) => Math.max(end, task.start + task.ms), 0);
  let [from, length] = [0, total];
  let height = TRACK.axis;
  const rows = tracks.flatMap((track) => {
    const top = height + TRACK.padding;
    track.height = track.rows.length * (TRACK.bar + TRACK.gap) - TRACK.gap + 2 * TRACK.padding;
    height += track.height;
    return track.rows.map((spans, row) => ({ spans, device: track.device, y: top + row * (TRACK.bar + TRACK.gap) }));
  });
  view.setAttribute("height", height);
  const name = (track) => el("div", { style: `height:${track.height}px` }, track.name);
  setChildren(byId("track-names"), el("div", { style: `height:${TRACK.axis}px` }), tracks.map(name));

  const x = (ms) => ((ms - from) / length) * view.clientWidth;
  const at = (event) => from + ((event.clientX - view.getBoundingClientRect().left) / view.clientWidth) * length;
  const firstAfter = (spans, ms) => bisect(spans.length, (nth) => spans[nth].start + spans[nth].ms < ms);

  // Spans that are too thin to tell apart become one, so the cost follows the pixels and not the ops.
  function drawRow({ spans, device, y }) {
    const [paths, labels, width] = [new Map(), [], view.clientWidth];
    const scale = width / length;
    for (let nth = firstAfter(spans, from); nth < spans.length && spans[nth].start < from + length;) {
      const { start, ms, kind, label } = spans[nth];
      const left = Math.max(0, (start - from) * scale);
      const right = Math.min(width, Math.max((start + ms - from) * scale, left + 1));
      const shown = right - left > 3 ? right - left - 1 : right - left;
      paths.set(
        kind,
        `${paths.get(kind) ?? ""}M${left.toFixed(1)} ${y}h${shown.toFixed(1)}v${TRACK.bar}H${left.toFixed(1)}z`,
      );
      const letters = Math.floor((shown - 8) / 7);
      if (letters >= Math.min(5, label.length)) {
        const text = label.length > letters ? `${label.slice(0, letters - 1)}…` : label;
        labels.push(svg("text", { class: kind, x: left + 5, y: y + 14 }, text));
      }
      nth = Math.max(nth + 1, firstAfter(spans, from + right / scale));
    }
    const shapes = [...paths].map(([kind, d]) => svg("path", { class: kind, d }));
    return svg("g", { style: tint(device) }, shapes, labels);
  }

  function axis() {
    const least = (length * 90) / view.clientWidth;
    const power = 10 ** Math.floor(Math.log10(least));
    const step = power * [1, 2, 5, 10].find((multiple) => multiple * power >= least);
    const [unit, size] = [
      ["s", 1e3],
      ["ms", 1],
      ["µs", 1e-3],
    ].find(([, size]) => from + length >= size) ?? ["ns", 1e-6];
    const decimals = clamp(-Math.floor(Math.log10(step / size) + 1e-9), 0, 12);
    const ticks = [];
    for (let nth = Math.ceil(from / step); nth * step < from + length; nth++) {
      const left = x(nth * step);
      ticks.push(svg("path", { d: `M${left} 8V${height}` }));
      const label = nth === 0 ? "0" : `${((nth * step) / size).toFixed(decimals)} ${unit}`;
      if (left + 7 * label.length < view.clientWidth) ticks.push(svg("text", { x: left + 4, y: 18 }, label));
    }
    return svg("g", { class: "axis" }, ticks);
  }

  const draw = () => view.clientWidth > 0 && setChildren(view, axis(), rows.map(drawRow));
  function move(start, wanted = length) {
    length = wanted;
    from = clamp(start, 0, total - length);
    draw();
  }
  function zoom(factor, fixed = from + length / 2) {
    const wanted = clamp(length / factor, total * 1e-7, total);
    move(fixed - ((fixed - from) * wanted) / length, wanted);
  }

  function spanAt(event) {
    const y = event.clientY - view.getBoundingClientRect().top;
    const spans = rows.find((row) => y >= row.y && y <= row.y + TRACK.bar)?.spans ?? [];
    const span = spans[firstAfter(spans, at(event))];
    return span && x(span.start) <= x(at(event)) + 2 ? span : null;
  }

  let drag = null;
  view.addEventListener("pointerdown", (event) => {
    drag = { x: event.clientX, from, hasMoved: false };
    view.setPointerCapture(event.pointerId);
  });
  view.addEventListener("pointermove", (event) => {
    if (drag && (drag.hasMoved ||= Math.abs(event.clientX - drag.x) > 3)) {
      move(drag.from - ((event.clientX - drag.x) / view.clientWidth) * length);
    }
    const span = spanAt(event);
    view.classList.toggle("points", Boolean(span?.op ?? span?.partition));
    showTip(event, span && `${span.label}: ${time(span.ms)}${span.op ? `\n${span.op.name}` : (span.remark ?? "")}`);
  });
  view.addEventListener("pointerup", (event) => {
    const span = drag?.hasMoved === false && spanAt(event);
    drag = null;
    if (span?.op) showOp(span.op);
    else if (span?.partition) showPartition(span.partition);
  });
  view.addEventListener("pointercancel", () => (drag = null));
  view.addEventListener("pointerleave", showTip);
  view.addEventListener("wheel", (event) => {
    if (event.ctrlKey || event.metaKey) zoom(Math.exp(-clamp(event.deltaY, -50, 50) / 100), at(event));
    else if (Math.abs(event.deltaX) > Math.abs(event.deltaY)) move(from + (event.deltaX / view.clientWidth) * length);
    else return;
    event.preventDefault();
  });
  const actions = {
    ArrowLeft: () => move(from - length / 5),
    ArrowRight: () => move(from + length / 5),
    "+": () => zoom(2),
    "=": () => zoom(2),
    "-": () => zoom(0.5),
    0: () => move(0, total),
  };
  view.addEventListener("keydown", (event) => {
    if (!actions[event.key] || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    actions[event.key]();
  });
  for (const [id, key] of [
    ["zoom-in", "+"],
    ["zoom-out", "-"],
    ["zoom-all", 0],
  ]) {
    byId(id).addEventListener("click", actions[key]);
  }
  onResize(view, draw);
}
