// A scrolling list box of any length, of which only the items in view exist.

// `draw(first, end, selected, option)` gives the elements of a range, and puts `option(at)` in each item's attributes.
// `margin` is the room before the first item and after the last.
function strip(view, { isHorizontal, draw, onSelect }) {
  const [scroll, extent] = isHorizontal ? ["scrollLeft", "clientWidth"] : ["scrollTop", "clientHeight"];
  const sheet = view.appendChild(el("div", { class: "sheet", role: "presentation" }));
  let [length, pitch, margin, selected] = [0, 1, 0, 0];

  function render() {
    const start = view[scroll] - margin;
    const first = clamp(Math.floor(start / pitch) - 4, 0, length);
    const end = clamp(Math.ceil((start + view[extent]) / pitch) + 4, 0, length);
    const option = (at) => ({
      id: `${view.id}-${at}`,
      role: "option",
      "aria-selected": String(at === selected),
      "aria-posinset": at + 1,
      "aria-setsize": length,
      click: () => select(at),
    });
    setChildren(sheet, draw(first, end, selected, option));
    view.setAttribute("aria-activedescendant", `${view.id}-${selected}`);
  }

  function resize(size) {
    ({ length, pitch, margin = 0 } = size);
    sheet.style[isHorizontal ? "width" : "height"] = `${Math.floor(length * pitch + 2 * margin)}px`;
    render();
  }

  // An item just out of view is brought to the edge, and one further off to the middle.
  function select(at) {
    if (length === 0) return;
    selected = clamp(at, 0, length - 1);
    const start = margin + selected * pitch;
    const nearest = clamp(view[scroll], start + pitch + margin - view[extent], start - margin);
    const isNear = Math.abs(nearest - view[scroll]) <= 2 * pitch;
    view[scroll] = isNear ? nearest : start - (view[extent] - pitch) / 2;
    render();
    onSelect(selected);
  }

  // A notebook may load the page before it gives the frame a size.
  onResize(view, () => length > 0 && render());
  view.addEventListener("scroll", render, { passive: true });
  view.addEventListener("keydown", (event) => {
    const page = Math.max(1, Math.floor(view[extent] / pitch));
    const [back, forth] = isHorizontal ? ["ArrowLeft", "ArrowRight"] : ["ArrowUp", "ArrowDown"];
    const step = { [back]: -1, [forth]: 1, PageUp: -page, PageDown: page, Home: -length, End: length }[event.key];
    if (!step || event.altKey || event.metaKey) return;
    event.preventDefault();
    select(selected + step);
  });
  return { resize, select, step: (by) => select(selected + by) };
}
