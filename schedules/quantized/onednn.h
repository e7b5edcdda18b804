// oneDNN's products of 8-bit integers, as peers and as an extern.
#pragma once

#include "schedules/dispatch/strategy.h"
#include "schedules/peers/peers.h"

namespace temper::inline schedules {

void add_quantized_onednn_peers(PeerList& list);

Implementation onednn_bytes();
Obstacle suits_onednn_bytes(const Workload& workload, const Target& target);

}  // namespace temper::inline schedules
