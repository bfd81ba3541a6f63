// The table of a sweep's points. A cell is its text, or its text and the number to sort it by.

const text = (cell) => (Array.isArray(cell) ? cell[0] : cell);
const columns = data.columns.map(({ title, isAmount }, at) => ({
  title,
  kind: isAmount && "amount",
  cell: (row) => text(row[at]),
  key: (row) => (Array.isArray(row[at]) ? row[at][1] : row[at]),
}));
const table = pagedTable(byId("point-table"), { columns, noun: "point" });
const search = searcher((row) => row.map(text).join("\n"));

byId("search").addEventListener("input", (event) => table.show(search(data.rows, event.target.value)));
table.show(data.rows);
