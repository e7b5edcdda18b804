// oneDNN's products of 8-bit integers, as peers and as an extern.
#pragma once

#include "schedules/dispatch/strategy.h"
#include "schedules/peers/peers.h"

namespace temper::inline schedules {

void add_quantized_onednn_peers(PeerList& list);

}  // namespace temper::inline schedules
