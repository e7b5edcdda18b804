// Each benchmark's times over the runs, with its steps marked.

const dateOf = (run) => run.created.slice(0, 16).replace("T", " ");
const commitOf = (run) =>
  run.commit.replace(/^([0-9a-f]{8})[0-9a-f]{32,}$/, "$1") + (run.dirty ? "-dirty" : "");
const nameOfRun = (run) => commitOf(run) || dateOf(run);
const stepTone = (step) => (step > 0 ? "bad" : "good");
const stepsOf = (row) => row.levels.slice(1);
const candidateAt = (row, index) => row.candidates.findLast(([begin]) => begin <= index)[1];

function sparkline(row) {
  const [width, height] = [150, 26];
  const x = scaleOf({ domain: [-0.5, row.seconds.length - 0.5], isCount: true }, 0, width, width);
  const y = scaleOf(timeAxis(row.seconds, 1.1), height, 0, height);
  const points = row.seconds.map((seconds, i) => [x(i), y(seconds)]);
  return svg("svg", { width, height, "aria-hidden": "true" },
    stepsOf(row).map(({ begin, step }) =>
      trace([[x(begin - 0.5), 0], [x(begin - 0.5), height]], stepTone(step))),
    trace(points.length > 1 ? points : staircase(points, points[0][0] + 3), "c0 thin"));
}

function historyDetail(row, runs) {
  const runAt = (index) => runs[row.runs[index]];
  const plot = chart({
    name: "History",
    height: 240,
    across: {
      domain: [-0.5, row.seconds.length - 0.5], isCount: true, tickRoom: 130, title: "runs, oldest first",
      format: (index) => nameOfRun(runAt(index)).slice(0, 16),
    },
    up: timeAxis(row.seconds, 1.1),
    marks: (x, y, frame) => [
      row.levels.map(({ begin, end, seconds }) =>
        trace([[x(begin - 0.5), y(seconds)], [x(end - 0.5), y(seconds)]], "c6")),
      stepsOf(row).map(({ begin, step }) =>
        trace([[x(begin - 0.5), frame.top], [x(begin - 0.5), frame.bottom]],
          `step dashed ${stepTone(step)}`)),
      row.seconds.map((seconds, i) => dot(x(i), y(seconds), 3, "c0",
        () => [time(seconds), commitOf(runAt(i)), dateOf(runAt(i)), candidateAt(row, i)])),
      notesThatFit(stepsOf(row).map(({ begin, step }) =>
        [x(begin - 0.5), frame.top + 12, change(step), stepTone(step)]), frame),
    ],
  });
  return [plot, stepsOf(row).map(({ begin, step, seconds }, i) => {
    const [before, after] = [candidateAt(row, begin - 1), candidateAt(row, begin)];
    return el("div", {}, el("b", { class: stepTone(step) }, change(step)),
      ` between ${nameOfRun(runAt(begin - 1))} and ${nameOfRun(runAt(begin))}: `,
      `${time(row.levels[i].seconds)} to ${time(seconds)}`,
      before !== after && el("small", {}, `The choice changed there, from ${before} to ${after}`));
  })];
}

function historySection(machine, matching) {
  if (machine.histories.length === 0)
    return prose("Nothing was benchmarked here. Each `temper bench SOURCE` adds a run.");
  const lastStep = (row) => row.levels.at(-1).step;
  const columns = [
    workloadColumn,
    numberColumn("Runs", (row) => row.runs.length, whole),
    numberColumn("Steps", (row) => stepsOf(row).length, (count, row) =>
      el("div", { class: "spark" }, sparkline(row), whole(count))),
    numberColumn("Last step", lastStep, (step, row) => step == null ? NONE : [
      el("span", { class: stepTone(step) }, change(step)),
      clipped(`at ${nameOfRun(machine.runs[row.runs[row.levels.at(-1).begin]])}`, "small"),
    ]),
    numberColumn("Latest", (row) => row.seconds.at(-1), (seconds) => time(seconds)),
    numberColumn("Against its level", (row) => (row.runs.length > 1 ? row.off_level : null), change,
      { help: "The latest run, against the median since the last step" }),
  ];
  return [
    prose("A step is a change of 5% or more that stands clear of the noise, with at least three runs on " +
      "each side. + is slower."),
    table("history-table", columns, matching(machine.histories),
      { sortBy: 3, detail: (row) => historyDetail(row, machine.runs) }),
  ];
}
