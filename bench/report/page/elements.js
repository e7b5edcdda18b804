// Elements and number formats. Strings only ever become text nodes or attribute values, never markup.

function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") node.addEventListener(name, value);
    else if (value != null && value !== false) node.setAttribute(name, value);
  }
  for (const child of children.flat(Infinity)) if (child != null && child !== false) node.append(child);
  return node;
}

const el = (tag, attributes = {}, ...children) => fill(document.createElement(tag), attributes, children);
const svg = (tag, attributes = {}, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

const NONE = "\u2013";
const digits = (number) => (number >= 99.95 ? number.toFixed(0) : number.toPrecision(3));

// `units` are [size, name], ascending.
function withUnit(units, value, write = digits) {
  if (value == null) return NONE;
  const [size, name] = units.findLast(([least]) => value >= least * 0.9995) ?? units[0];
  return `${write(value / size)}\u00a0${name}`;
}

const short = (number) => String(Number(number.toPrecision(4)));
const time = (seconds, write) =>
  withUnit([[1e-9, "ns"], [1e-6, "\u00b5s"], [1e-3, "ms"], [1, "s"]], seconds, write);
const rate = (value, unit) =>
  withUnit([[1e6, `M${unit}/s`], [1e9, `G${unit}/s`], [1e12, `T${unit}/s`]], value);
const times = (ratio) => (ratio == null ? NONE : `${ratio >= 10 ? digits(ratio) : ratio.toFixed(2)}\u00d7`);
const percent = (share) => (share == null ? NONE : `${(100 * share).toFixed(0)}%`);
const signed =
  new Intl.NumberFormat("en", { style: "percent", signDisplay: "exceptZero", minimumFractionDigits: 1 });
const change = (share) => (share == null ? NONE : signed.format(share).replace("-", "\u2212"));
const whole = (number) => number.toLocaleString("en");
const counted = (count, noun) => `${whole(count)} ${noun}${count === 1 ? "" : "s"}`;
const implOf = (candidate) => candidate.split(" ")[0];
const spaced = (knobs) => knobs.replaceAll(",", ", ");
const sum = (items, value) => items.reduce((total, item) => total + value(item), 0);

// Ratios within 3% of 1 get no colour.
const toneOf = (speed) => (speed >= 1.03 ? "good" : speed <= 1 / 1.03 ? "bad" : "soft");

function gauge(from, to, classes) {
  const bar = el("i");
  bar.style.left = `${100 * Math.min(from, to)}%`;
  bar.style.width = `${100 * Math.abs(to - from)}%`;
  return el("span", { class: `gauge ${classes}` }, bar);
}

// A figure, and a bar that goes right for faster and left for slower, up to 3 times on a log scale.
function speedGauge(speed, prefix = "", tone = toneOf(speed)) {
  if (speed == null) return NONE;
  const end = 0.5 + Math.max(-1, Math.min(1, Math.log(speed) / Math.log(3))) / 2;
  return el("span", { class: tone }, prefix + times(speed), gauge(0.5, end, "centred"));
}

// Each item has a name, a value, a text and a tone.
function bars(items) {
  const most = Math.max(...items.map((item) => item.value ?? 0));
  return el("div", { class: "bars" }, items.map(({ name, value, text, tone }) => [
    el("span", {}, name), gauge(0, (value ?? 0) / most, tone), el("span", { class: "number" }, text),
  ]));
}

const clipped = (text, tag = "div") => el(tag, { class: "clip", title: text }, text);
const tile = (name, value, note, tone) =>
  el("div", { class: "tile" }, name, el("b", { class: tone }, value), el("small", {}, note));

// Words between backquotes become code. It is for the page's own text only.
const prose = (text) => el("p", {}, text.split("`").map((part, i) => (i % 2 ? el("code", {}, part) : part)));

// The listeners that show `lines()` beside the pointer.
function tip(lines) {
  const box = document.getElementById("tip");
  return {
    pointerenter({ clientX, clientY }) {
      box.replaceChildren(...lines().filter(Boolean).map((line) => el("div", {}, line)));
      box.hidden = false;
      box.style.left = `${Math.max(4, Math.min(clientX + 14, innerWidth - box.offsetWidth - 20))}px`;
      box.style.top = `${Math.min(clientY + 14, innerHeight - box.offsetHeight - 4)}px`;
    },
    pointerleave: () => (box.hidden = true),
  };
}
