// Builds elements. Strings become text nodes or attribute values and never markup, so names stay text.

const byId = (id) => document.getElementById(id);
const clamp = (value, low, high) => Math.max(low, Math.min(high, value));
const isPresent = (value) => value !== undefined && value !== null && value !== false;

// An attribute that is a function listens for the event of that name.
function build(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(name, value);
    else if (isPresent(value)) element.setAttribute(name, value);
  }
  return setChildren(element, children);
}

function setChildren(element, ...children) {
  element.replaceChildren();
  for (const child of children.flat(Infinity)) if (isPresent(child)) element.append(child);
  return element;
}

const el = (tag, attributes = {}, ...children) => build(document.createElement(tag), attributes, children);
const svg = (tag, attributes = {}, ...children) =>
  build(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

// A long name loses its start, since generated names differ at their ends.
const tail = (name) => el("span", { class: "tail", title: name }, el("bdi", {}, name));
const link = (text, click) => el("button", { class: "link", click }, text);

// Calls `draw` now and whenever the element's width changes.
function onResize(element, draw) {
  let width = element.clientWidth;
  new ResizeObserver(() => {
    if (width === element.clientWidth) return;
    width = element.clientWidth;
    requestAnimationFrame(draw);
  }).observe(element);
  draw();
}

// The first of `count` positions for which `isBefore` no longer holds.
function bisect(count, isBefore) {
  let [low, high] = [0, count];
  while (low < high) {
    const middle = (low + high) >>> 1;
    if (isBefore(middle)) low = middle + 1;
    else high = middle;
  }
  return low;
}
