// Best time against trials, which knobs mattered, and failed candidates.

const NEEDS_TUNE = "The store has no trials here. `temper tune SOURCE` fills this in.";

const trialAxis = (trials) => ({ domain: [0, trials + 1], isCount: true, title: "trials", format: whole });

function bestSoFar(best, trials, x, y, describe) {
  return [
    trace(staircase(best.map(([number, value]) => [x(number), y(value)]), x(trials)), "c0"),
    best.map(([number, value]) =>
      dot(x(number), y(value), best.length > 60 ? 1 : 3, "c0", () =>
        [`Trial ${whole(number)}`, describe(value)])),
  ];
}

function searchDetail(row) {
  const plot = chart({
    name: "Best time against trials",
    height: 230,
    across: trialAxis(row.trials),
    up: timeAxis([...row.drawn, ...row.best.map(([, seconds]) => seconds)], 1.05),
    marks: (x, y, frame) => [
      row.drawn.map((seconds, i) => {
        const number = 1 + i * row.stride;
        return dot(x(number), seconds == null ? frame.top : y(seconds), 2.5, seconds == null ? "bad" : "c6",
          () => [`Trial ${whole(number)}`, seconds == null ? "failed" : time(seconds)]);
      }),
      bestSoFar(row.best, row.trials, x, y, (seconds) => `best so far: ${time(seconds)}`),
    ],
  });
  const effects = row.effects.map(({ impl, knob, share, factor, best }) => ({
    name: [knob, el("small", {}, impl)], value: share, tone: "c0",
    text: [percent(share), el("small", {}, `up to ${times(factor)}; best at ${best}`)],
  }));
  return el("div", { class: "pair" }, plot, el("div", {},
    el("h3", {}, "Fastest trial", el("small", {}, spaced(row.candidate))),
    el("h3", {}, "Knobs that mattered here"),
    effects.length > 0 ? bars(effects) : el("small", {}, "None stands out from chance in these trials.")));
}

function searchesSection(machine, matching) {
  if (machine.searches.length === 0) return prose(machine.trials > 0 ? "No trial passed." : NEEDS_TUNE);
  const [, longest] = extent(machine.searches.map((row) => row.trials));
  const columns = [
    workloadColumn,
    numberColumn("Trials", (row) => row.trials, whole),
    numberColumn("First", (row) => row.best[0][1], (seconds) => time(seconds)),
    numberColumn("Best", (row) => row.best.at(-1)[1], (seconds) => time(seconds)),
    numberColumn("Found at trial", (row) => row.best.at(-1)[0], whole),
    numberColumn("Best over first", (row) => row.gain, (gain) => speedGauge(gain)),
  ];
  return [
    prose("These are single trials, so the best of them is flattered by noise. The finals decide what " +
      "reaches the table."),
    machine.searches.length > 1 && chart({
      name: "Best time against trials, over all workloads",
      height: 190,
      across: trialAxis(longest),
      up: {
        domain: widened(extent(machine.progress.map(([, share]) => share)), 1.02),
        title: `best over first time, mean of ${counted(machine.searches.length, "workload")}`,
        format: (share) => `${short(100 * share)}%`,
      },
      marks: (x, y) =>
        bestSoFar(machine.progress, longest, x, y, (share) => `${percent(share)} of the first time`),
    }),
    table("searches-table", columns, matching(machine.searches), { sortBy: 5, detail: searchDetail }),
  ];
}

function knobsSection(machine) {
  if (machine.trials === 0) return prose(NEEDS_TUNE);
  if (machine.knobs.length === 0)
    return prose("There are too few trials to tell. `temper tune SOURCE --budget 5m` adds more.");
  const columns = [
    textColumn("Knob", (row) => row.knob),
    textColumn("Implementation", (row) => row.impl),
    numberColumn("Share of variance", (row) => row.share, (share) => [percent(share), gauge(0, share, "c0")]),
    numberColumn("Mattered in", (row) => row.mattered, (count, row) =>
      `${whole(count)} of ${counted(row.varied, "workload")}`),
    numberColumn("Worst over best value", (row) => row.factor, times,
      { help: "The ratio of their times, where it mattered" }),
    textColumn("Most often best", (row) => row.best),
  ];
  return [
    prose("The share of the variance among a workload's trials that a knob accounts for beyond chance, " +
      "averaged over the workloads where it varied."),
    table("knobs-table", columns, machine.knobs, { sortBy: 2 }),
  ];
}

function failureDetail(cause) {
  const columns = [
    workloadColumn,
    textColumn("Candidate", (row) => row.candidate,
      { cell: (row) => el("div", { class: "wrap" }, spaced(row.candidate)) }),
    textColumn("Message", (row) => row.detail, { cell: (row) => el("div", { class: "wrap" }, row.detail) }),
  ];
  return [
    cause.count > cause.examples.length &&
      el("small", {}, `The first ${cause.examples.length}. The store has them all.`),
    table(`failure-${cause.index}`, columns, cause.examples, { pageSize: 5 }),
  ];
}

function failuresSection(machine) {
  if (machine.failures.length === 0)
    return prose(machine.trials > 0 ? `None of the ${counted(machine.trials, "trial")} failed.` : NEEDS_TUNE);
  const [, most] = extent(machine.failures.map((cause) => cause.count));
  const message = (cause) => cause.examples[0].detail;
  const columns = [
    textColumn("Outcome", (cause) => cause.status),
    textColumn("Cause, by example", message,
      { cell: (cause) => el("div", { class: "wrap" }, message(cause)) }),
    textColumn("Implementations", (cause) => cause.impls.join(", "),
      { cell: (cause) => clipped(cause.impls.join(", ")) }),
    numberColumn("Workloads", (cause) => cause.workloads, whole),
    numberColumn("Candidates", (cause) => cause.count, (count) =>
      [whole(count), gauge(0, count / most, "bad")]),
  ];
  const causes = machine.failures.map((cause, index) => ({ ...cause, index }));
  return [
    prose("Messages that differ only in their numbers are one cause. Open a row to see the candidates."),
    table("failures-table", columns, causes, { sortBy: 4, detail: failureDetail }),
  ];
}
