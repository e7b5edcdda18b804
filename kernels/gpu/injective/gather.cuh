// What the gathers and scatters share: the element of x that an output of a gather is, by its indices.
namespace temper {

DEVICE Index gathered_offset(const Arguments& arguments, Index at) {
  const Position* tuple = static_cast<const Position*>(arguments.input[1]) + Tuples::offset(arguments, at);
  Index offset = Unindexed::offset(arguments, at);
  for_indexed_axes(arguments, [&](Index length, Index stride) {
    offset += stride * checked_position(arguments, load<1>(tuple++)[0], length);
  });
  return offset;
}

}  // namespace temper
