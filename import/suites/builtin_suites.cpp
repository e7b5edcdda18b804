#include "import/suites/builtin_suites.h"

#include <filesystem>

namespace temper::importer {

std::vector<BuiltinSuite> builtin_suites() {
  std::vector<BuiltinSuite> suites{
#include "model_suites.inc"
  };
  BuiltinSuite models{"models", "# All of the models together\n"};
  for (const BuiltinSuite& model : suites) models.text += "\n" + model.text;
  suites.push_back(models);
  suites.insert(suites.end(), {
#include "other_suites.inc"
                              });
  for (BuiltinSuite& suite : suites) suite.name = std::filesystem::path(suite.name).stem();
  return suites;
}

}  // namespace temper::importer
