// Winograd's convolution, for 3x3 windows with a stride of 1. F(4, 3) makes a tile of 4x4 outputs with 36
// multiplications for each pair of channels, where the definition takes 144. F(2, 3) makes 2x2 with 16.
//
// A tile's window and each filter are transformed into 6x6 (or 4x4) positions. Each position is a matrix
// product over the input channels, and a third transform turns the positions' sums into outputs. All three
// steps are done for a block of tiles before the next, so what lies between them stays in L2.
//
// Transformed filters are four times as large, and a model's come from memory in every call. So only small
// ones are worth transforming when they are packed. Filters of 16 bits are packed as they are, or they would
// take ten times the room. A call transforms small ones once, at its start, and widens others a block at a
// time.
//
// Weights that are all ones count the pixels of a mask, as in a partial convolution, and a model goes on to
// compare that count with 0. The transforms would round it, so it is computed by the definition.
#pragma once

#include "kernels/cpu/conv/image_writer.h"
#include "kernels/cpu/conv/winograd_tiles.h"

namespace temper::cpu {

struct WinogradKnobs {
  int64_t tile;  // 2 or 4.
  int64_t nr;    // Output channels in a panel, a multiple of the lanes.
  int64_t mc;    // The cache block: tiles, and input channels (a multiple of `winograd_line`).
  int64_t kc;
  // How many channels of the filters a call transforms at a time, also a multiple of `winograd_line`. With 0
  // they are transformed when they are packed, or those of 16 bits all at once.
  int64_t stage;
};

class WinogradConv {
 public:
  WinogradConv(const Conv& conv, const WinogradKnobs& knobs, const Microkernels& microkernels);

  // The filters, and then a float that says whether they are all ones.
  int64_t packed_floats() const { return flag_at(packed_dtype_) + 1; }
  void pack(const float* weights, float* packed) const;

  int64_t workspace_bytes() const { return workspace_.bytes(); }
  void operator()(const Tensors& tensors) const;

 private:
  struct Task;
  class Regions;

  int64_t positions() const { return int64_t{form_->positions} * form_->positions; }
  int64_t packed_positions() const { return knobs_.stage == 0 ? positions() : 0; }
  int64_t flag_at(const PackedDType& dtype) const {
    return dtype.floats(shape_.groups * padded_outputs_ * depth_ *
                        (9 + (dtype.is_narrow() ? 0 : packed_positions())));
  }
  bool transforms_first() const { return knobs_.stage == 0 && packed_dtype_.is_narrow(); }
  int64_t all_panels() const { return shape_.groups * panels_; }
  int64_t width_of(int64_t panel) const;
  int64_t filters_before(int64_t panel, int64_t channel) const;
  int64_t filters_at(int64_t panel, int64_t channel) const { return filters_before(panel, channel) * 9; }
  int64_t transformed_at(int64_t panel, int64_t channel) const;
  void pack_transformed(int64_t panel, float* packed) const;
  const float* transform_all(const float* packed, float* wide) const;

  Task task_at(int64_t item, int64_t end) const;
  void run_task(const Tensors& tensors, const float* weights, const float* bias, const Task& task,
                const Task& next, int64_t slot) const;
  void read_inputs(const Tensors& tensors, const Task& task, int64_t channel, int64_t slot,
                   WinogradBlock& block) const;
  void find_upcoming(const Tensors& tensors, const float* weights, const Task& task, const Task& next,
                     int64_t channel, int64_t panel, Regions& regions) const;

  ConvShape shape_;
  WinogradKnobs knobs_;
  Sharing sharing_;
  int64_t lanes_;
  int64_t padded_outputs_;  // A group's, in whole vectors.
  int64_t panels_;          // Of a group.
  int64_t depth_;           // A group's input channels, in whole rounds.
  int64_t x_bytes_;         // Of an element.
  int64_t y_bytes_;
  PackedDType packed_dtype_;
  PackedDType task_dtype_;  // Of the filters that tasks read.
  TileGrid grid_;
  const WinogradForm* form_;
  int64_t slots_;
  ImageReader reader_;
  ImageWriter writer_;
  Workspace workspace_;
  ConvOperands operands_;
  Workspace::Part input_scratch_;
  Workspace::Part output_scratch_;
  Workspace::Part transformed_inputs_;
  Workspace::Part wide_filters_;
  Workspace::Part staged_filters_;
  Workspace::Part sums_;
};

}  // namespace temper::cpu
