// For lines.cuh: lines that run along some of a tensor's axes.
namespace temper {

struct Geometry {
  static DEVICE bool has(Index /*line*/, Index /*position*/) { return true; }
  static DEVICE Index at(Index line, Index position) { return Kept::offset(line) + Joined::offset(position); }
  static DEVICE float count(Index /*line*/) { return length; }
};

}  // namespace temper
