// A table that searches, sorts and shows one page of its rows at a time.

const ROWS_ON_PAGE = 20;

// A column has a `title`, a `cell(row)` and a `key(row)` to sort by, and may have a `kind`, which is its class.
// With `details(row)`, the cells of the column of kind "name" open them.
function pagedTable(host, { columns, noun, details }) {
  let [rows, page, sorted, direction] = [[], 0, null, 1];
  const headings = columns.map((column) =>
    el("th", { class: column.kind, scope: "col" }, el("button", { click: () => sortBy(column) }, column.title)),
  );
  const body = el("tbody");
  const status = el("span", { class: "muted grow", role: "status" });
  const previous = el("button", { "aria-label": "Previous page", click: () => turnTo(page - 1) }, "‹");
  const next = el("button", { "aria-label": "Next page", click: () => turnTo(page + 1) }, "›");
  const table = el("table", {}, el("thead", {}, el("tr", {}, headings)), body);
  host.append(el("div", { class: "scroller" }, table), el("div", { class: "toolbar" }, status, previous, next));

  function sortBy(column) {
    direction = column === sorted ? -direction : column.kind === "amount" ? -1 : 1;
    sorted = column;
    const order = direction > 0 ? "ascending" : "descending";
    columns.forEach((other, at) => headings[at].setAttribute("aria-sort", other === column ? order : "none"));
    show(rows);
  }

  // Rows without a key go last, whichever the direction.
  function show(shown) {
    rows = shown;
    if (sorted) {
      const compare = ([a], [b]) => (a === b ? 0 : a === null ? 1 : b === null ? -1 : a < b ? -direction : direction);
      rows = shown
        .map((row) => [sorted.key(row) ?? null, row])
        .sort(compare)
        .map(([, row]) => row);
    }
    turnTo(0);
  }

  function turnTo(wanted) {
    const lastPage = Math.max(0, Math.ceil(rows.length / ROWS_ON_PAGE) - 1);
    page = clamp(wanted, 0, lastPage);
    const first = page * ROWS_ON_PAGE;
    const shown = rows.slice(first, first + ROWS_ON_PAGE);
    setChildren(body, shown.map(line));
    const range = lastPage > 0 ? `${grouped(first + 1)} to ${grouped(first + shown.length)} of ` : "";
    status.textContent = range + counted(rows.length, noun);
    previous.setAttribute("aria-disabled", page === 0);
    next.setAttribute("aria-disabled", page === lastPage);
  }

  function line(row) {
    const opener = details && el("button", { class: "opener", "aria-expanded": "false" });
    const cell = ({ kind, cell }) =>
      el("td", { class: kind }, opener && kind === "name" ? setChildren(opener, cell(row)) : cell(row));
    let opened = null;
    const toggle = () => {
      opened?.remove();
      opened = opened ? null : el("tr", { class: "opened" }, el("td", { colspan: columns.length }, details(row)));
      if (opened) element.after(opened);
      opener.setAttribute("aria-expanded", opened !== null);
    };
    const element = el("tr", { click: opener && toggle }, columns.map(cell));
    return element;
  }

  return { show, sortBy };
}

// Keeps the rows whose text holds every word, in any letter case. A row's text is made once, when first searched.
function searcher(textOf) {
  const texts = new Map();
  const text = (row) => texts.get(row) ?? texts.set(row, textOf(row).toLowerCase()).get(row);
  return (rows, query) => {
    const words = query.toLowerCase().split(/\s+/).filter(Boolean);
    return words.length ? rows.filter((row) => words.every((word) => text(row).includes(word))) : rows;
  };
}
