// Scales, axes and marks in SVG. A chart is drawn at the width that it gets, so its text keeps its size.

function extent(values) {
  const present = values.filter((value) => value != null);
  return [present.reduce((a, b) => Math.min(a, b)), present.reduce((a, b) => Math.max(a, b))];
}

const widened = ([low, high], factor) => [low / factor, high * factor];

function evenTicks(low, high, most, leastStep = 0) {
  const rough = Math.max((high - low) / most, leastStep);
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = power * [1, 2, 5, 10].find((multiple) => multiple * power >= rough);
  const first = Math.ceil(low / step);
  return Array.from({ length: Math.floor(high / step) - first + 1 }, (_, i) => (first + i) * step);
}

function logTicks(low, high, most) {
  if (high / low < 6) return evenTicks(low, high, most);
  const ticks = [];
  const multiples = 3 * Math.log10(high / low) > most ? [1] : [1, 2, 5];
  for (let power = Math.floor(Math.log10(low)); power <= Math.log10(high); ++power)
    ticks.push(...multiples.map((multiple) => multiple * 10 ** power));
  return ticks.filter((tick) => tick >= low && tick <= high);
}

// An axis has a domain, a title and a format. It is logarithmic, unless it counts things.
function scaleOf({ domain: [low, high], isCount }, from, to, tickRoom) {
  const spread = isCount ? (value) => value : Math.log;
  const scale = (value) =>
    from + ((to - from) * (spread(value) - spread(low))) / (spread(high) - spread(low));
  const most = Math.max(2, Math.abs(to - from) / tickRoom);
  return Object.assign(scale, { ticks: isCount ? evenTicks(low, high, most, 1) : logTicks(low, high, most) });
}

const trace = (points, classes) =>
  svg("path", { class: classes,
    d: `M${points.map(([x, y]) => `${x.toFixed(1)},${y.toFixed(1)}`).join("L")}` });
const dot = (x, y, radius, classes, lines) =>
  svg("circle", { cx: x, cy: y, r: radius, class: classes, ...tip(lines) });
const caption = (x, y, anchor, classes, text) =>
  svg("text", { x, y, "text-anchor": anchor, class: classes }, text);

// Each value holds until the next, and the last until `end`.
const staircase = (points, end) => points.flatMap(([x, y], i) => [[x, y], [points[i + 1]?.[0] ?? end, y]]);

function drawChart(width, { name, height, across, up, marks }) {
  const [left, right, top, bottom] = [62, width - 14, 24, height - 40];
  const x = scaleOf(across, left, right, across.tickRoom ?? 64);
  const y = scaleOf(up, bottom, top, 32);
  return svg("svg", { width, height, role: "img", "aria-label": name },
    x.ticks.map((tick) => [
      trace([[x(tick), top], [x(tick), bottom]], "grid"),
      caption(x(tick), bottom + 16, "middle", "soft", across.format(tick)),
    ]),
    y.ticks.map((tick) => [
      trace([[left, y(tick)], [right, y(tick)]], "grid"),
      caption(left - 6, y(tick) + 4, "end", "soft", up.format(tick)),
    ]),
    trace([[left, top], [left, bottom], [right, bottom]], "c6 thin"),
    caption((left + right) / 2, height - 6, "middle", "soft", across.title),
    caption(0, 12, "start", "soft", up.title),
    marks(x, y, { left, right, top, bottom }));
}

function chart(plan) {
  const node = el("div", { class: "chart" });
  node.style.height = `${plan.height}px`;
  const observer = new ResizeObserver(() =>
    node.isConnected ? node.replaceChildren(drawChart(node.clientWidth, plan)) : observer.disconnect());
  observer.observe(node);
  return node;
}

const timeAxis = (values, margin) =>
  ({ domain: widened(extent(values), margin), title: "time of a call", format: (tick) => time(tick, short) });

// Gives those of the notes that fit inside the frame and clear of the ones before them.
// Each is [x, y, text, tone].
function notesThatFit(notes, frame) {
  const taken = [];
  return notes.map(([x, y, text, tone]) => {
    const width = 6.4 * text.length;
    const start = Math.min(x + 7, frame.right - width);
    const collides =
      taken.some(([from, to, at]) => start < to && start + width > from && Math.abs(y - at) < 13);
    if (collides || start < frame.left) return null;
    taken.push([start, start + width, y]);
    return caption(start, y, "start", `note ${tone}`, text);
  });
}
