// temper-fuzz --parser=NAME [libFuzzer's flags and folders]. libFuzzer passes over flags with two dashes.
#include "fuzz/mutation.h"
#include "fuzz/targets.h"

// NOLINTBEGIN(readability-identifier-naming): the names are libFuzzer's.
extern "C" size_t LLVMFuzzerMutate(uint8_t* data, size_t size, size_t most);

namespace {

temper::fuzz::FuzzTarget chosen_target = nullptr;

std::string mutated_bytes(std::string_view bytes) {
  constexpr size_t most_growth = 32;
  std::string result(bytes);
  result.resize(bytes.size() + most_growth);
  result.resize(LLVMFuzzerMutate(reinterpret_cast<uint8_t*>(result.data()), bytes.size(), result.size()));
  return result;
}

}  // namespace

extern "C" int LLVMFuzzerInitialize(const int* count, char*** arguments) {
  constexpr std::string_view flag = "--parser=";
  const std::string_view first = *count > 1 ? (*arguments)[1] : "";
  try {
    chosen_target = temper::fuzz::find_target(first.starts_with(flag) ? first.substr(flag.size()) : "");
  } catch (const temper::InputError& error) {
    fmt::print(stderr, "{}\n", error.what());
    std::exit(2);
  }
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  try {
    chosen_target({reinterpret_cast<const char*>(data), size});
  } catch (const temper::InputError& error) {
    temper::ensure(*error.what() != '\0', "a refusal says why");
  }
  return 0;
}

extern "C" size_t LLVMFuzzerCustomMutator(uint8_t* data, size_t size, size_t most, unsigned seed) {
  using namespace temper::fuzz;
  const std::string_view bytes(reinterpret_cast<const char*>(data), size);
  std::mt19937_64 random(seed);
  if (chosen_target != fuzz_onnx && random() % 2 == 0) return LLVMFuzzerMutate(data, size, most);
  const std::string mutated = chosen_target == fuzz_onnx ? mutate_message(bytes, random, &mutated_bytes)
                                                         : mutate_number(bytes, random);
  return mutated.copy(reinterpret_cast<char*>(data), most);
}
// NOLINTEND(readability-identifier-naming)
