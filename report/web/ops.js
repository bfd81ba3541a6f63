// The table of every op, with its search and filters.

function opTable() {
  const place = { title: "#", kind: "place", cell: (op) => `${op.graph}:${op.index}`, key: (op) => op.position };
  const charged = {
    title: "Time",
    kind: "amount",
    cell: (op) => !op.idle && el("b", {}, time(op.ms)),
    key: (op) => op.ms,
  };
  const cost = ({ name }, device) => ({
    title: `On ${name}`,
    kind: "amount",
    cell: (op) => !op.idle && el("span", { class: "muted" }, op.costs[device] === null ? "–" : time(op.costs[device])),
    key: (op) => (op.idle ? null : op.costs[device]),
  });
  const columns = [
    place,
    { title: "Type", cell: (op) => op.type, key: (op) => op.type },
    { title: "Name", kind: "name", cell: (op) => tail(op.name), key: (op) => op.name },
    { title: "Device", cell: (op) => op.device !== null && chip(op.device), key: (op) => op.device },
    charged,
    ...devices.map(cost),
    { title: "Result", kind: "muted", cell: (op) => op.result, key: (op) => op.result },
    { title: "State", cell: tags, key: (op) => STATES.find(([, holds]) => holds(op))?.[0] },
  ];
  const details = (op) => [opDetails(op), op.partition && link(`Show it in ${op.partition.name}`, () => showOp(op))];
  const table = pagedTable(byId("op-table"), { columns, noun: "op", details });
  const search = searcher((op) =>
    [op.name, op.type, op.result, op.partition?.name, ...Object.values(op.refused ?? {})].join("\n"),
  );

  // A menu of tests, each with its name. The first passes every op.
  function menu(select, all, tests) {
    const choices = [[all, () => true], ...tests];
    const fill = (extra = []) => {
      choices.splice(tests.length + 1, 1, ...extra);
      setChildren(
        select,
        choices.map(([name]) => el("option", {}, name)),
      );
      select.selectedIndex = extra.length ? choices.length - 1 : 0;
    };
    fill();
    select.addEventListener("change", update);
    return { fill, test: () => choices[select.selectedIndex][1] };
  }
  const onDevice = devices.map(({ name }, device) => [name, (op) => op.device === device]);
  const device = menu(byId("device-filter"), "All devices", onDevice);
  const state = menu(
    byId("state-filter"),
    "All ops",
    STATES.filter(([, holds]) => ops.some(holds)),
  );

  function update() {
    table.show(search(ops.filter(device.test()).filter(state.test()), byId("search").value));
  }
  byId("search").addEventListener("input", update);
  table.sortBy(charged);
  update();

  return {
    only(test, name) {
      byId("search").value = "";
      device.fill();
      state.fill([[name, test]]);
      update();
    },
  };
}
