// The files of several runs, side by side.

function comparedTime(cell) {
  if (cell == null) return NONE;
  if (cell.seconds == null) return el("span", { class: "bad", title: cell.failure }, "failed");
  const title = `${time(cell.low)} to ${time(cell.high)}\n${cell.candidate}`;
  return el("div", { title }, time(cell.seconds), cell.candidate && clipped(implOf(cell.candidate), "small"));
}

function comparisonColumns(runs) {
  return runs.flatMap(({ name }, i) => [
    numberColumn(clipped(name), (row) => row.cells[i]?.seconds, (_, row) => comparedTime(row.cells[i])),
    i > 0 && numberColumn("Speed", (row) => row.cells[i]?.speed,
      (speed, row) => speedGauge(speed, "", row.cells[i]?.overlaps ? "soft" : toneOf(speed)),
      { help: `The time in ${runs[0].name}, over that in ${name}` }),
  ]).filter(Boolean);
}

// Caches come as JSON, and every other value as it should be shown.
function conditionText(name, value) {
  try {
    if (name === "caches")
      return JSON.parse(value).map((c) => `L${c.level} ${c.type} ${c.size / 1024} KiB`).join(", ");
    if (name === "load_avg") return JSON.parse(value).map((load) => load.toFixed(2)).join(", ");
  } catch {
    // Then it is some other program's idea of that name.
  }
  return value;
}

function conditionsTable(runs) {
  const conditions = runs.map((run) => new Map(Object.entries(run.conditions)));
  const rows = [...new Set(conditions.flatMap((own) => [...own.keys()]))].map((name) => {
    const values = conditions.map((own) => conditionText(name, own.get(name)));
    return { name, values, differs: new Set(values).size > 1 };
  });
  const columns = [
    textColumn("Condition", (row) => row.name,
      { cell: (row) => el(row.differs ? "b" : "span", {}, row.name.replaceAll("_", " ")) }),
    ...runs.map(({ name }, i) => textColumn(clipped(name), (row) => row.values[i], {
      cell: (row) => el("div", { class: row.differs ? "wrap" : "wrap soft" }, row.values[i] ?? NONE),
    })),
  ];
  return rows.length > 0 && [
    el("h3", {}, "Conditions", runs.length > 1 && el("small", {}, "Those that differ come first.")),
    table("conditions-table", columns, rows.toSorted((a, b) => b.differs - a.differs), { pageSize: 100 }),
  ];
}

function comparisonSection({ runs, common, rows }, matching) {
  if (runs.length === 0)
    return prose("`temper report a.json b.json` compares the files of `temper bench SOURCE --out FILE`.");
  const intro = runs.length === 1 ? "Name more files to compare them with this one."
    : common === 0 ? "No workload has a time in every file, so there is no mean."
    : "Speed is against the first file, so above 1\u00d7 is faster. " +
      "Each mean is geometric, weighted by calls, " +
      `over the workloads that every file timed: ${whole(common)} of ${whole(rows.length)}. ` +
      "A speed is grey where the two ranges of repetitions overlap.";
  const runTile = (run, i) => tile(run.name, times(run.speed),
    [run.total != null && `${time(run.total)} in total, by calls`,
      run.conditions.device && el("div", {}, run.conditions.device)],
    i > 0 && run.speed != null && toneOf(run.speed));
  const columns =
    [workloadColumn, numberColumn("Calls", (row) => row.count, whole), ...comparisonColumns(runs)];
  return [
    prose(intro),
    runs.length > 1 && el("div", { class: "tiles" }, runs.map(runTile)),
    table("comparison-table", columns, matching(rows)),
    conditionsTable(runs),
  ];
}
