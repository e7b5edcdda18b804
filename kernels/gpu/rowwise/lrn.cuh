// A thread makes `run` channels of `width` pixels, from one read of the channels under their windows.
namespace temper {

// The loop over a wider window stays a loop, and a thread then has one channel.
constexpr bool is_unrolled = window <= most_unrolled;
constexpr Offset behind = (window - 1) / 2;

DEVICE Pack<float, width> normalised(Pack<float, width> x, const Pack<float, width>& squares) {
  UNROLL for (int i = 0; i < width; ++i) {
    if (beta() != 0) x[i] *= quick_exp2(-beta() * quick_log2(bias() + scale() * squares[i]));
  }
  return x;
}

template <class Read>
DEVICE Pack<float, width> long_sum_of_squares(Offset channel, Read read) {
  Pack<double, width> sums{};
  const Offset end = smaller<Offset>(channel - behind + window, channels);
  for (Offset c = larger<Offset>(channel - behind, 0); c < end; ++c) {
    const Pack<float, width> x = read(c);
    UNROLL for (int i = 0; i < width; ++i) sums[i] += x[i] * x[i];
  }
  return converted_pack<float>(sums);
}

DEVICE void run_block(const Arguments& arguments, Index block) {
  constexpr Index packs = pixels / width;
  constexpr Index runs = ceil_div<Index>(channels, run);
  const Index item = block * threads + thread_index();
  const Index image = item / packs / runs;
  const auto first = static_cast<Offset>(item / packs % runs * run);
  const auto at = [&](Offset channel) {
    return (image * channels + channel) * pixels + item % packs * width;
  };
  const auto read = [&](Offset channel) {
    const bool exists = channel >= 0 && channel < channels;
    Pack<float, width> x = Before::of<width>(arguments, at(exists ? channel : 0), {});
    UNROLL for (float& each : x.at) each = exists ? each : 0;
    return x;
  };
  wait_for_inputs();
  if (image >= arguments.images) return;

  Pack<float, width> results[run];
  if constexpr (is_unrolled) {
    constexpr int count = is_unrolled ? run + window - 1 : 1;
    Pack<float, width> x[count];
    UNROLL for (int i = 0; i < count; ++i) x[i] = read(first - behind + i);
    UNROLL for (int i = 0; i < run; ++i) {
      Pack<float, width> squares{};
      UNROLL for (int j = 0; j < window * width; ++j) {
        squares[j % width] += x[i + j / width][j % width] * x[i + j / width][j % width];
      }
      results[i] = normalised(x[i + behind], squares);
    }
  } else {
    results[0] = normalised(read(first), long_sum_of_squares(first, read));
  }
  UNROLL for (int i = 0; i < run; ++i) {
    if (first + i < channels) put(arguments, at(first + i), After::of(arguments, at(first + i), results[i]));
  }
}

}  // namespace temper
