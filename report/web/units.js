// Numbers as the terminal shows them: three significant digits and a unit.

function scaled(value, units) {
  let step = 0;
  for (; value >= 999.5 && step + 1 < units.length; step++) value /= 1000;
  return `${value.toFixed(Number(value < 99.95) + Number(value < 9.995))} ${units[step]}`.trimEnd();
}

const whole = (value, units) => (value < 1000 ? `${value} ${units[0]}`.trimEnd() : scaled(value, units));
const time = (ms) => (ms === 0 ? "0" : scaled(ms * 1e6, ["ns", "µs", "ms", "s"]));
const bytes = (value) => whole(value, ["B", "kB", "MB", "GB", "TB"]);
const count = (value) => whole(value, ["", "k", "M", "G", "T", "P"]);
const percent = (share) => `${(100 * share).toFixed(0)}%`;
const grouped = (value) => value.toLocaleString("en-US");
const counted = (value, noun) => `${grouped(value)} ${noun}${value === 1 ? "" : "s"}`;
