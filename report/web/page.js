// What every page has: its data, the links to its sections, the theme switch and the tip under the pointer.

const data = JSON.parse(byId("data").textContent);

function jumpTo(section, focused = byId(section)) {
  byId(section).scrollIntoView();
  focused.focus({ preventScroll: true });
}

// Followed as usual, a link inside a notebook's frame would load the notebook into that frame.
for (const anchor of document.querySelectorAll("nav a")) {
  anchor.addEventListener("click", (event) => {
    event.preventDefault();
    jumpTo(anchor.getAttribute("href").slice(1));
  });
}

byId("theme").addEventListener("click", () => {
  const { style } = document.documentElement;
  const isDark = style.colorScheme ? style.colorScheme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  style.colorScheme = isDark ? "light" : "dark";
});

function showTip(event, text) {
  const tip = byId("tip");
  tip.hidden = !text;
  if (!text) return;
  tip.textContent = text;
  const room = document.documentElement.clientWidth - tip.offsetWidth - 8;
  tip.style.translate = `${clamp(event.clientX + 12, 0, room)}px ${event.clientY + 18}px`;
}

// The browser shows an SVG title only after a pause, so the plots' titles move into the tip.
for (const plot of document.querySelectorAll(".plot")) {
  plot.addEventListener("pointermove", (event) => {
    const title = event.target.querySelector(":scope > title");
    if (title) event.target.dataset.tip = event.target.removeChild(title).textContent;
    showTip(event, event.target.dataset.tip);
  });
  plot.addEventListener("pointerleave", showTip);
}
addEventListener("scroll", showTip, { passive: true });
