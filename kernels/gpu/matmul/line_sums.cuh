// Zero points. The instructions multiply bytes as they are stored, so a thread also adds up the bytes of each
// of its rows of A and columns of B. Over any `terms` along K, with the zero points p and q,
//
//   sum (a - p)(b - q) = sum ab - q sum a - p (sum b - terms q)
//
// so each thread, slice and part of K corrects its own sums. Without zero points, nothing is left of this.
namespace temper {

using FactorA = Factor<A::input>;
using FactorB = Factor<B::input>;

template <int Rows, int Columns>
struct LineSums {
  Sum rows[Rows] = {};
  Sum columns[Columns] = {};
  unsigned terms = 0;

  DEVICE void add_to_row(int i, Sum word) {
    if constexpr (FactorB::has_zero_point) rows[i] = multiply_add(word, FactorB::ones, rows[i]);
    if (i == 0) terms += 4;
  }

  DEVICE void add_to_column(int j, Sum word) {
    if constexpr (FactorA::has_zero_point) columns[j] = multiply_add(FactorA::ones, word, columns[j]);
  }

  // row(i) and column(j) are placed from the tile's corner, and sum(i, j) gives a reference.
  template <class RowAt, class ColumnAt, class SumAt>
  DEVICE void center(const Arguments& arguments, const Tile& tile, RowAt row, ColumnAt column,
                     SumAt sum) const {
    if constexpr (FactorA::has_zero_point || FactorB::has_zero_point) {
      UNROLL for (int j = 0; j < Columns; ++j) {
        const unsigned q = FactorB::zero_point(
            arguments, channel_of(tile, smaller<Index>(tile.column + column(j), arguments.n - 1)));
        UNROLL for (int i = 0; i < Rows; ++i) {
          const unsigned p = FactorA::zero_point(
              arguments, channel_of(tile, smaller<Index>(tile.row + row(i), arguments.m - 1)));
          sum(i, j) -= q * rows[i] + p * (columns[j] - terms * q);
        }
      }
    }
  }
};

}  // namespace temper
