// Runs a BERT-like encoder, such as all-MiniLM-L6-v2, on the token ids that it is given:
//
//   model model.onnx 101 7592 2088 102
#include <temper/graph.h>

#include <iostream>

int main(int argc, char** argv) try {
  if (argc < 3) throw std::invalid_argument("usage: model MODEL.onnx TOKEN...");
  const temper::Model model(temper::Table("temper-table.json"), argv[1],
                            {{"executor", "graph -link-params"}});

  std::vector<int64_t> ids(argc - 2), mask(ids.size(), 1), types(ids.size(), 0);
  for (size_t i = 0; i < ids.size(); ++i) ids[i] = std::stoll(argv[i + 2]);
  const std::vector<int64_t> shape{1, argc - 2};
  const temper::Tensor first(ids.data(), shape), second(mask.data(), shape), third(types.data(), shape);

  std::vector<DLTensor> outputs = model.infer({first, second, third});
  std::vector<float> states(ids.size() * outputs[0].shape[2]);
  outputs[0].data = states.data();
  model({first, second, third}, outputs);
  for (int64_t i = 0; i < outputs[0].shape[2]; ++i) std::cout << states[i] << '\n';
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
