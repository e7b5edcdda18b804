// Each workload's rate against its arithmetic intensity, under the ceilings that were measured.

const COLOURS = 6;  // The other ops share a grey.
const NAMED_POINTS = 8;

const opOf = (row) => implOf(row.workload);
const totalSeconds = (row) => (row.seconds == null ? null : row.count * row.seconds);

// By op, those that take the most time first.
function opColours(rows) {
  const totals = new Map();
  for (const row of rows) totals.set(opOf(row), (totals.get(opOf(row)) ?? 0) + totalSeconds(row));
  const ops = [...totals].sort((a, b) => b[1] - a[1]).slice(0, COLOURS);
  return new Map(ops.map(([op], i) => [op, `c${i}`]));
}

// The roof for one bandwidth, as far as it lies inside the chart.
function roofPoints(bandwidth, peak, [left, right], [bottom, top]) {
  const start = Math.min(Math.max(left, bottom / bandwidth), right);
  const ridge = Math.min(Math.max((peak ?? top) / bandwidth, start), right);
  const height = (intensity) => Math.max(bottom, Math.min(peak ?? top, intensity * bandwidth));
  return [start, ridge, ...(peak ? [right] : [])].map((intensity) => [intensity, height(intensity)]);
}

function roofMarks({ flops, bytes }, across, up, x, y) {
  const roof = (bandwidth) => roofPoints(bandwidth, flops, across, up).map(([i, f]) => [x(i), y(f)]);
  const [slowest, fastest] = (bytes ?? [Infinity, Infinity]).map(roof);
  const corner = [fastest[0][0], slowest[0][1]];
  return [
    bytes && [trace([corner, ...slowest, ...fastest.toReversed()], "c6 band"), trace(slowest, "c6 dashed")],
    (bytes || flops) && trace(fastest, "soft"),
  ];
}

const remarkOn = (row) => row.remark ?? row.trial_remark;

const pointLines = (row) => [
  row.label, row.workload !== row.label && row.workload, row.candidate,
  `${time(row.seconds)}, ${rate(row.flops, "FLOP")}, ${rate(row.bytes, "B")}`,
  row.of_roofline != null && `${percent(row.of_roofline)} of its own measured ceiling`,
  remarkOn(row),
];

function rooflineChart(rows, ceilings, colours) {
  const ridges = ceilings.flops && ceilings.bytes ? ceilings.bytes.map((bytes) => ceilings.flops / bytes)
    : [];
  const across = widened(extent([...rows.map((row) => row.intensity), ...ridges]), 1.8);
  const up = widened(extent([...rows.map((row) => row.flops), ceilings.flops]), 1.6);
  const heaviest = rows.toSorted((a, b) => totalSeconds(b) - totalSeconds(a)).slice(0, NAMED_POINTS);
  return chart({
    name: "Roofline",
    height: 340,
    across: { domain: across, title: "FLOPs a byte", format: short },
    up: { domain: up, title: "GFLOP/s", format: (tick) => short(tick / 1e9) },
    marks: (x, y, frame) => [
      roofMarks(ceilings, across, up, x, y),
      rows.map((row) => dot(x(row.intensity), y(row.flops), rows.length > 200 ? 2.5 : 4.5,
        colours.get(opOf(row)) ?? "c6", () => pointLines(row))),
      notesThatFit(heaviest.map((row) => [x(row.intensity), y(row.flops) + 16, row.label, "soft"]), frame),
    ],
  });
}

function rooflineSection(machine, matching) {
  const timed = machine.speeds.filter((row) => row.flops != null);
  const placed = timed.filter((row) => row.flops > 0);
  if (placed.length === 0)
    return prose("No workload that does arithmetic has a time yet. `temper bench SOURCE --peers` fills " +
      "this in.");
  const { flops, bytes } = machine.ceilings;
  const measured = [
    flops && `${rate(flops, "FLOP")} of multiply-adds`,
    bytes && `${[...new Set(bytes.map((value) => rate(value, "B")))].join(" to ")} of memory, ` +
      "by the size of the tensors",
  ].filter(Boolean);
  const unplaced = timed.length - placed.length;
  const above = timed.filter((row) => row.remark).length;
  const colours = opColours(placed);
  const legend =
    [...colours, ...(placed.some((row) => !colours.has(opOf(row))) ? [["other ops", "c6"]] : [])];
  const shown = matching(placed);
  return [
    prose((measured.length > 0 ? `Measured ceilings: ${measured.join(", and ")}.`
      : "No ceiling is drawn, since none was measured. `temper bench SOURCE --peers` measures them.") +
      (unplaced > 0 ? ` Not drawn: ${counted(unplaced, "workload")} with no arithmetic.` : "") +
      (above > 0 ? ` Above a measured ceiling: ${counted(above, "workload")}, marked in the next table.` : "")),
    shown.length > 0 && rooflineChart(shown, machine.ceilings, colours),
    el("div", { class: "legend" },
      legend.map(([op, colour]) => el("span", {}, el("i", { class: colour }), op))),
  ];
}
