// The direct convolution, as an implicit matrix product: output pixels by output channels, summed over the
// taps and the input channels. It takes every convolution and transpose.
//
// The weights are packed in panels [taps][input channels][nr], which a register tile reads straight through.
// The input is read through a table of addresses (windows.h). A band of pixels stays in cache while the
// panels pass over it. Constant weights of 16 bits stay so, and each piece of a panel is widened for a band.
//
// With Extension::bf16, nothing is widened. Two input channels are then one word, which all but the tiles
// take for the float of a convolution with half the channels. That needs an even number of them in a group.
#pragma once

#include "kernels/cpu/conv/image_writer.h"
#include "kernels/cpu/conv/windows.h"

namespace temper::cpu {

struct DirectConvKnobs {
  int64_t mr;  // The tile: pixels, and output channels (a multiple of the lanes).
  int64_t nr;
  int64_t mc;  // The cache blocks: pixels, output channels, and terms of a sum. 0 means all.
  int64_t nc;
  int64_t kc;
  bool splits_channels;  // Threads take different output channels first, and not different pixels.
  bool streams_weights;  // They are prefetched, since they won't stay in cache from a band to the next.
};

class DirectConv {
 public:
  DirectConv(const Conv& conv, const DirectConvKnobs& knobs, const Microkernels& microkernels,
             Extension extension = Extension::none);

  int64_t packed_floats() const {
    return packed_dtype_.floats(shape_.groups * padded_outputs_ * depth_ * word_terms_);
  }
  void pack(const float* weights, float* packed) const;

  int64_t workspace_bytes() const { return workspace_.bytes(); }
  void operator()(const Tensors& tensors) const;

 private:
  struct Panel {
    int64_t group;
    int64_t channel;  // Of the whole output.
    int64_t columns;
    int64_t width;   // The columns, in whole vectors.
    int64_t offset;  // In the packed weights.
  };
  struct Task;
  struct Upcoming;

  bool widens_weights() const { return packed_dtype_.is_narrow() && word_terms_ == 1; }
  int64_t packed_at(int64_t words) const { return packed_dtype_.floats(words * word_terms_); }
  int64_t block_words() const;
  Finishing finishing() const;
  void cut_work();
  PixelRun run_of(const Band& band, int64_t first_panel, int64_t end_panel) const;
  BoxPixels read_words(const Tensors& tensors, PixelBox box, float* scratch) const;
  Upcoming upcoming(const Tensors& tensors, const Task& task) const;
  void run_phase(const Tensors& tensors, const Task& task, const Phase& phase,
                 const WindowTable& table) const;

  int64_t word_terms_;  // The input channels in a word.
  ConvShape shape_;     // Its input channels are words.
  bool pairs_copies_;   // The reader gives floats, which have yet to become words.
  PackedDType packed_dtype_;
  const ChainMicrokernels* chain_;
  DirectConvKnobs knobs_;
  Sharing sharing_;
  const DirectMicrokernels* table_;
  int64_t lanes_;
  int64_t depth_;           // Of a whole filter.
  int64_t padded_outputs_;  // Of a group.
  ImageReader reader_;
  ImageWriter writer_;
  Windows windows_;
  std::vector<Panel> panels_;
  Bands bands_;
  int64_t chunks_ = 0;  // Of the panels.
  Workspace workspace_;
  ConvOperands operands_;
  Workspace::Part input_scratch_;
  Workspace::Part output_scratch_;
  Workspace::Part table_scratch_;
  Workspace::Part wide_weights_;
};

}  // namespace temper::cpu
