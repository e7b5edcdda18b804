// For lines.cuh: lines that run along some of a tensor's axes.
namespace temper {

struct Geometry {
  static DEVICE bool has(Index /*line*/, Index /*position*/) { return true; }
  static DEVICE Index at(const Arguments& arguments, Index line, Index position) {
    return Kept::offset(arguments, line) + Joined::offset(arguments, position);
  }
  static DEVICE float count(const Arguments& arguments, Index /*line*/) { return arguments.length; }
};

}  // namespace temper
