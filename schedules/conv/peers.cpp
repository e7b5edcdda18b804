// What convolutions are compared with. On a CPU that is oneDNN, twice: on the layouts that it likes best, and
// with the reorders from and to the workload's own. On a GPU it is cuDNN.
#include "schedules/conv/conv.h"
#include "schedules/conv/gpu.h"
#include "schedules/conv/onednn.h"

namespace temper::inline schedules {
namespace {

void add_onednn_convs(PeerList& list, const onednn::Library& library) {
  const std::vector<Knobs> settings =
      onednn_conv_settings(list.workload, library, static_cast<int>(list.target.threads));
  if (settings.empty()) return;
  const auto peer = [&](const std::string& name, Reorders reorders) {
    return onednn_peer(list, library, name, settings,
                       [reorders, &workload = list.workload](onednn::Sequence sequence, const Knobs& knobs,
                                                             Constants& constants) {
                         return prepare_onednn_conv(workload, knobs, reorders, std::move(sequence),
                                                    constants);
                       });
  };
  add_onednn_conv_rows(list, peer);
}

}  // namespace

void add_onednn_conv_rows(PeerList& list, FunctionRef<Peer(const std::string& name, Reorders)> peer) {
  const Peer whole = peer("conv+reorders", Reorders::included);
  list.peers.push_back(peer("conv", Reorders::left_out));
  list.peers.back().checked_as = whole.name;
  list.peers.push_back(whole);
}

void add_conv_peers(PeerList& list) {
  if (list.target.gpu) return add_cudnn_peer(list);
  const bool is_bf16 = is_bf16_product(list.workload);
  if (!(list.suits_cpu_libraries || is_bf16) || !onednn_takes_conv(list.workload)) return;
  for (const onednn::Library* library : onednn::libraries()) {
    if (!is_bf16 || library->uses_bf16()) add_onednn_convs(list, *library);
  }
}

}  // namespace temper::inline schedules
