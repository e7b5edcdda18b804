// Lays the sections out, and draws them again when the machine or the filter changes.

const report = JSON.parse(document.getElementById("data").textContent);
const filterBox = document.getElementById("filter");

// What the sections show when only other programs' files were given.
const NO_MACHINE = { speeds: [], trials: 0, searches: [], failures: [], histories: [] };

const SECTIONS = [
  ["roofline", "Roofline", "Roofline", rooflineSection],
  ["speeds", "Speed", "Tuned against default against peers", speedsSection],
  ["searches", "Search", "Best time against trials", searchesSection],
  ["knobs", "Knobs", "Which knobs mattered", knobsSection],
  ["failures", "Failures", "Failed candidates by cause", failuresSection],
  ["history", "History", "History", historySection],
];

const machineName = (machine) => `${machine.device}, ${counted(machine.threads, "thread")}`;

function matchingRows(rows) {
  const words = filterBox.value.toLowerCase().split(/\s+/);
  return rows.filter((row) => {
    const text = `${row.label} ${row.workload} ${row.cache ?? ""} ${row.candidate ?? ""}`.toLowerCase();
    return words.every((word) => text.includes(word));
  });
}

function summaryTiles(machine) {
  const mean = (name, counter, format, hasTone) => {
    const { value, of } = machine.means[counter] ?? {};
    return value != null &&
      tile(name, format(value), `${counted(of, "workload")}, weighted`, hasTone && toneOf(value));
  };
  const steps = machine.histories.flatMap(stepsOf);
  const slower = steps.filter(({ step }) => step > 0).length;
  const failed = sum(machine.failures.filter((cause) => cause.status !== "in bench"), (cause) => cause.count);
  return [
    mean("Speed over default", "over_default", times, true),
    mean("Over the best library", "over_library", times, true),
    mean("Of the ceiling", "of_roofline", percent, false),
    machine.trials > 0 && tile("Trials", whole(machine.trials), `${counted(failed, "candidate")} failed`),
    machine.runs.length > 0 && tile("Bench runs", whole(machine.runs.length),
      `${counted(slower, "step")} slower, ${whole(steps.length - slower)} faster`),
  ];
}

function layOut() {
  const picker =
    el("select", { "aria-label": "Machine" },
      report.machines.map((machine) => el("option", {}, machineName(machine))));
  const machine = () => report.machines[picker.selectedIndex] ?? NO_MACHINE;
  const tiles = el("div", { class: "tiles", id: "summary" });
  const part = (id, link, title, draw) => ({ id, link, title, draw, node: el("section", { id }) });
  const own = SECTIONS.map(([id, link, title, draw]) =>
    part(id, link, title, () => draw(machine(), matchingRows)));
  const comparison =
    part("comparison", "Compare", "Runs side by side", () =>
      comparisonSection(report.comparison, matchingRows));
  const leads = report.comparison.runs.length > 1 || report.machines.length === 0;
  const parts = leads ? [comparison, ...own] : [...own, comparison];

  const draw = () => {
    if (machine() !== NO_MACHINE) tiles.replaceChildren(...summaryTiles(machine()).filter(Boolean));
    for (const { node, title, draw } of parts) {
      node.replaceChildren();
      fill(node, {}, [el("h2", {}, title), draw()]);
    }
  };
  const heading = report.machines.length > 0 &&
    [el("div", { class: "machine" }, report.machines.length > 1 ? picker : machineName(machine())), tiles];
  fill(document.querySelector("main"), {}, parts.map((one) => [one === own[0] && heading, one.node]));
  fill(document.querySelector("nav"), {}, parts.map(({ id, link }) => el("a", { href: `#${id}` }, link)));
  document.querySelector("footer").append(`From ${report.sources.join(", ")}`);
  picker.addEventListener("change", draw);
  filterBox.addEventListener("input", draw);
  draw();
}

layOut();
