// Starts the views of a plan, and leads from each to the others.

const rails = railsView();
const graphView = partitionGraph((partition) => {
  const wasOpen = byId("partition").firstChild?.open;
  setChildren(byId("partition"), Object.assign(partitionDetails(partition), { open: wasOpen }));
  rails.show(partition);
});
const table = opTable();
if (byId("tracks")) timeline(byId("tracks"));

function showGraph(graph, at) {
  graphView.show(graph, at);
  jumpTo("partitions", byId("partition-graph"));
}

function showPartition(partition) {
  showGraph(partition.graph, partition.at);
}

function showOp(op) {
  showPartition(op.partition);
  rails.select(op.row);
  byId("rails").focus();
}

function listOps(type) {
  table.only((op) => op.type === type, type);
  jumpTo("ops", byId("state-filter"));
}

addEventListener("click", ({ target: { dataset } }) => {
  if (dataset?.op) showOp(ops[dataset.op]);
  else if (dataset?.type) listOps(dataset.type);
});
addEventListener("keydown", (event) => {
  if (event.key !== "/" || event.target.matches("input, select")) return;
  event.preventDefault();
  jumpTo("ops", byId("search"));
});
