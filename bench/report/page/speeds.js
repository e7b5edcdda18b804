// Tuned against default against peers.

const BASES = { race: "bench --peers", tune: "tune's finals", bench: "bench", failed: "bench" };
const SOURCE_NOTES = new Map([["ceiling", ""], ["default", " (default knobs)"]]);
const PAIRED = { help: "The chosen time, times the ratio that paired rounds found" };
const SOURCE_TONES = new Map([["library", "c1"], ["baseline", "c3"], ["ceiling", "c6"], ["driver", "c6"]]);

const otherSeconds = (row, ratio) => (ratio == null ? null : row.seconds * ratio);
const unpaired = (row) => (row.basis === "race" ? "" : "\u2248");

function speedDetail(row) {
  const item = (name, seconds, tone) =>
    ({ name, value: seconds, text: seconds == null ? "failed" : time(seconds), tone });
  const own = row.basis === "race" ? [] : [
    item(`${implOf(row.candidate)} (chosen)`, row.seconds, "c0"),
    ...(row.over_default == null ? [] : [item("default", otherSeconds(row, row.over_default), "c2")]),
  ];
  const raced = row.peers.map((peer, i) => item(
    peer.impl + (own.length + i === 0 ? " (chosen)" : SOURCE_NOTES.get(peer.source) ?? ` (${peer.source})`),
    peer.seconds, own.length + i === 0 ? "c0" : SOURCE_TONES.get(peer.source) ?? "c2"));
  const knobs = row.candidate.slice(implOf(row.candidate).length + 1);
  return [
    el("h3", {}, `${implOf(row.candidate)}, timed by ${BASES[row.basis]}`, el("small", {}, spaced(knobs))),
    bars(sortedRows([...own, ...raced], numberColumn("", (bar) => bar.value), false)),
  ];
}

function speedsSection(machine, matching) {
  if (machine.speeds.length === 0)
    return prose("Nothing has a time yet. `temper tune SOURCE` and `temper bench SOURCE --peers` fill " +
      "this in.");
  const has = (name) => machine.speeds.some((row) => row[name] != null);
  const timeAnd = (seconds, name) => [time(seconds), name && clipped(name, "small")];
  const columns = [
    workloadColumn,
    numberColumn("Calls", (row) => row.count, whole),
    numberColumn("Total", totalSeconds, (seconds) => time(seconds), { help: "Calls times the chosen time" }),
    numberColumn("Chosen", (row) => row.seconds, (seconds, row) =>
      seconds == null ? el("span", { class: "bad" }, "failed") : timeAnd(seconds, implOf(row.candidate))),
    numberColumn("Default", (row) => otherSeconds(row, row.over_default), (seconds) => time(seconds), PAIRED),
    numberColumn("Over default", (row) => row.over_default, (speed) => speedGauge(speed)),
    numberColumn("Best library", (row) => otherSeconds(row, row.over_library),
      (seconds, row) => timeAnd(seconds, row.library), PAIRED),
    numberColumn("Over library", (row) => row.over_library, (speed, row) => speedGauge(speed, unpaired(row))),
    numberColumn("Of ceiling", (row) => row.of_roofline, (share, row) =>
      [share == null ? NONE : unpaired(row) + percent(share),
        remarkOn(row) && el("small", { class: "bad" }, remarkOn(row))],
      { help: "The time of its own measured ceiling, over the chosen time" }),
  ];
  const isMixed = machine.speeds.some((row) => row.basis !== "race" && row.peers.length > 0);
  return [
    prose("Above 1\u00d7, the chosen kernel is the faster. Open a row to see all that raced." +
      (isMixed ? " \u2248 marks a ratio to a peer that was timed in another run, beside another choice."
        : "") +
      (has("over_default") ? "" : " `temper tune SOURCE` adds the defaults.") +
      (machine.speeds.some((row) => row.peers.length > 0) ? ""
        : " `temper bench SOURCE --peers` adds the libraries.")),
    table("speeds-table", columns, matching(machine.speeds), { sortBy: 2, detail: speedDetail }),
  ];
}
