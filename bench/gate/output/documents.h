// A check's findings, written for people and for CI services.
#pragma once

#include "bench/gate/findings.h"

namespace temper::gate {

// A table's headings, and a finding's cells under them. The first and last are a user's text.
Names finding_headings();
Names finding_cells(const Finding& finding);

// "fail: 1 slower, 19 unchanged"
std::string summary_of(const Findings& findings);

// What a reader must know besides the verdicts.
Names remarks_on(const Findings& findings);

std::string findings_json(const Findings& findings);
std::string findings_markdown(const Findings& findings);

// What is inconclusive is skipped if it may pass, and otherwise an error.
std::string findings_junit(const Findings& findings, bool inconclusive_passes);

}  // namespace temper::gate
