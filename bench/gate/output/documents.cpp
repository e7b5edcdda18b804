#include "bench/gate/output/documents.h"

#include <algorithm>

#include "bench/gate/output/markup.h"
#include "core/error.h"
#include "core/json.h"

namespace temper::gate {
namespace {

constexpr std::array choice_sources{"table", "nearest", "plevel"};
constexpr const char* moot_remark =
    "no entry that differs between the tables was used, so nothing was compared";

// GitHub takes a comment of up to 65,536 characters.
constexpr size_t most_markdown_bytes = 55'000;

std::string note_of(const Finding& finding) {
  const auto& [base, next] = finding.choices;
  if (!finding.note.empty() || !finding.ratio || base.candidate == next.candidate) return finding.note;
  return fmt::format("from {} to {}", base.candidate, next.candidate);
}

Json json_of(const Finding& finding) {
  Json json{{"name", finding.name},
            {"verdict", name_of(finding.verdict)},
            {"threshold", finding.threshold},
            {"ratio", nullptr},
            {"interval", nullptr},
            {"samples", finding.samples},
            {"normal_runs", finding.normal_runs}};
  if (finding.ratio) json["ratio"] = finding.ratio->estimate;
  if (finding.has_interval) json["interval"] = {finding.ratio->low, finding.ratio->high};
  for (const size_t side : {base_side, new_side}) {
    Json& own = json[side_names[side]];
    own["time_ns"] = finding.seconds[side] > 0 ? Json(1e9 * finding.seconds[side]) : Json();
    if (const Choice& choice = finding.choices[side]; !choice.source.empty())
      own.update({{"chosen", choice.candidate}, {"source", choice.source}});
  }
  json["suspect"] = finding.is_suspect;
  json["note"] = finding.note;
  return json;
}

void add_markdown_table(std::string& text, const std::vector<const Finding*>& rows) {
  text += fmt::format("| {} |\n|---|---|--:|--:|--:|--:|--:|--:|---|\n", join(finding_headings(), " | "));
  for (size_t i = 0; i < rows.size(); ++i) {
    Names cells = finding_cells(*rows[i]);
    cells.front() = markdown_code(cells.front());
    cells.back() = markdown_code(cells.back());
    if (rows[i]->verdict <= Verdict::slower) cells[1] = "**" + cells[1] + "**";
    const std::string line = fmt::format("| {} |\n", join(cells, " | "));
    if (text.size() + line.size() > most_markdown_bytes) {
      text += fmt::format("\nAnd {} more, which the JSON has.\n", rows.size() - i);
      break;
    }
    text += line;
  }
  text += "\n";
}

struct JunitCases {
  bool inconclusive_passes;
  std::string text;
  std::map<std::string, int> counts;  // By the element that a case holds.
  int total = 0;

  void add(const std::string& name, Verdict verdict, bool is_suspect, const std::string& message) {
    const bool is_skipped =
        verdict >= Verdict::added || (verdict == Verdict::inconclusive && inconclusive_passes && !is_suspect);
    const std::string element = verdict <= Verdict::slower         ? "failure"
                                : is_skipped                       ? "skipped"
                                : verdict == Verdict::inconclusive ? "error"
                                                                   : "";
    ++counts[element];
    ++total;
    text += fmt::format("    <testcase classname=\"temper.check\" name=\"{}\">\n", xml_text(name));
    if (!element.empty()) text += fmt::format("      <{} message=\"{}\"/>\n", element, xml_text(message));
    text += fmt::format("      <system-out>{}</system-out>\n    </testcase>\n", xml_text(message));
  }
};

}  // namespace

Names finding_headings() {
  return {"benchmark", "verdict", "base", "new", "new/base", "interval", "threshold", "samples", "note"};
}

Names finding_cells(const Finding& finding) {
  const auto time = [&](size_t side) {
    return finding.seconds[side] > 0 ? format_seconds(finding.seconds[side]) : "";
  };
  const auto& ratio = finding.ratio;
  return {printable(finding.name),
          std::string(name_of(finding.verdict)),
          time(base_side),
          time(new_side),
          ratio ? fmt::format("{:.3f}", ratio->estimate) : "",
          finding.has_interval ? fmt::format("{:.3f} to {:.3f}", ratio->low, ratio->high) : "",
          finding.threshold > 0 ? fmt::format("{:g}%", 100 * finding.threshold) : "",
          finding.samples > 0 ? std::to_string(finding.samples) : "",
          printable(note_of(finding))};
}

std::string summary_of(const Findings& findings) {
  Names counts;
  for (const Verdict verdict : all_verdicts) {
    if (const int64_t count = findings.count(verdict); count > 0)
      counts.push_back(fmt::format("{} {}", count, name_of(verdict)));
  }
  return fmt::format("{}: {}", name_of(findings.result()), counts.empty() ? "no benchmarks" : join(counts));
}

Names remarks_on(const Findings& findings) {
  Names remarks;
  if (!findings.is_paired) {
    remarks.emplace_back(
        "this comparison is unpaired: whatever changed on the machine between the two runs looks like a "
        "change in the code");
  }
  for (const size_t side : {base_side, new_side}) {
    if (!findings.compares_tables) break;
    const auto count = [&](const char* source) { return findings.count_choices(side, source); };
    remarks.push_back(fmt::format("{} table: {} of {}; {} from a near shape, {} by plevel", side_names[side],
                                  counted(count("table"), "hit"), findings.benchmarks.size(),
                                  count("nearest"), count("plevel")));
  }
  if (findings.has_suspect())
    remarks.emplace_back("what looks slower is not excused by `--inconclusive pass`");
  if (findings.is_moot()) remarks.emplace_back(moot_remark);
  for (const std::string& note : findings.notes) remarks.push_back(printable(note));
  return remarks;
}

std::string findings_json(const Findings& findings) {
  Json json{
      {"result", name_of(findings.result())}, {"paired", findings.is_paired}, {"seconds", findings.seconds}};
  for (const size_t side : {base_side, new_side}) {
    Json& own = json[side_names[side]];
    own["name"] = findings.sides[side];
    for (const char* source : choice_sources) {
      if (findings.compares_tables) own["hits"][source] = findings.count_choices(side, source);
    }
  }
  for (const Verdict verdict : all_verdicts)
    json["counts"][std::string(name_of(verdict))] = findings.count(verdict);
  json["notes"] = remarks_on(findings);
  json["benchmarks"] = Json::array();
  for (const Finding& finding : findings.benchmarks) json["benchmarks"].push_back(json_of(finding));
  return json_text(json, 2) + "\n";
}

std::string findings_markdown(const Findings& findings) {
  std::string text =
      fmt::format("### temper check: {}\n\n{} against {}\n\n", replace_all(summary_of(findings), ":", ","),
                  markdown_code(findings.sides[new_side]), markdown_code(findings.sides[base_side]));
  std::vector<const Finding*> notable;
  std::vector<const Finding*> unchanged;
  for (const Finding& finding : findings.benchmarks)
    (finding.verdict == Verdict::unchanged ? unchanged : notable).push_back(&finding);
  std::ranges::stable_sort(notable, {}, &Finding::verdict);

  const Names remarks = remarks_on(findings);
  for (const std::string& remark : remarks) {
    // Only the notes can hold a user's text.
    const bool is_note = remarks.data() + remarks.size() - &remark <= std::ssize(findings.notes);
    if (text.size() < most_markdown_bytes / 10)
      text += fmt::format("- {}\n", is_note ? markdown_code(remark) : remark);
  }
  if (!remarks.empty()) text += "\n";
  if (!notable.empty()) add_markdown_table(text, notable);
  if (unchanged.empty()) return text;
  text += fmt::format("<details><summary>{} unchanged</summary>\n\n", unchanged.size());
  add_markdown_table(text, unchanged);
  return text + "</details>\n";
}

std::string findings_junit(const Findings& findings, bool inconclusive_passes) {
  JunitCases cases{inconclusive_passes};
  if (findings.is_moot()) cases.add("the tables", Verdict::inconclusive, false, moot_remark);
  for (const Finding& finding : findings.benchmarks) {
    const Names cells = finding_cells(finding);
    std::string message = cells[1];
    if (finding.has_interval)
      message += fmt::format(": {} to {}, a ratio of {} ({})", cells[2], cells[3], cells[4], cells[5]);
    cases.add(finding.name, finding.verdict, finding.is_suspect,
              cells.back().empty() ? message : message + "; " + cells.back());
  }
  return fmt::format(R"(<?xml version="1.0" encoding="UTF-8"?>
<testsuites>
  <testsuite name="temper check" tests="{}" failures="{}" errors="{}" skipped="{}" time="{:.3f}">
{}    <system-out>{}</system-out>
  </testsuite>
</testsuites>
)",
                     cases.total, cases.counts["failure"], cases.counts["error"], cases.counts["skipped"],
                     findings.seconds, cases.text, xml_text(join(remarks_on(findings), "; ")));
}

}  // namespace temper::gate
