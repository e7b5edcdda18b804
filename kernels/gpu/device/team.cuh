// A block is cut into teams of `lanes` threads, each of which works along one line. Where lines lie along
// memory, a team's members are neighbours. Where they lie `across` it, neighbours are in different teams.
namespace temper {

constexpr int teams = threads / lanes;
constexpr int member_stride = across ? teams : 1;
constexpr int lanes_a_warp = lanes / warps_a_team;

DEVICE int member() { return across ? thread_index() / teams : thread_index() % lanes; }
DEVICE int team() { return across ? thread_index() % teams : thread_index() / lanes; }

template <int Members, class Reducer, class State, int N>
DEVICE void join_in_warp(State (&states)[N]) {
  UNROLL for (int distance = 1; distance < Members; distance *= 2) {
    UNROLL for (State& state : states) state =
        Reducer::join(state, shuffled(state, distance * member_stride));
  }
}

// Joins each state with those of the team's other members. Unless `ForAll`, only the first gets the result.
template <class Reducer, bool ForAll, class State, int N>
DEVICE void join_in_team(State (&states)[N]) {
  join_in_warp<lanes_a_warp, Reducer>(states);
  if constexpr (warps_a_team > 1) {
    const auto slot = [](int i, int warp) {
      return reinterpret_cast<State*>(shared_memory()) + (i * warps_a_team + warp) * teams + team();
    };
    if (member() % lanes_a_warp == 0) {
      UNROLL for (int i = 0; i < N; ++i) store(slot(i, member() / lanes_a_warp), Pack<State, 1>{states[i]});
    }
    barrier();
    if (!ForAll && member() >= lanes_a_warp) return;
    constexpr int readers = smaller(lanes_a_warp, warps_a_team);
    UNROLL for (int i = 0; i < N; ++i) {
      states[i] = load<1>(slot(i, member() % readers))[0];
      UNROLL for (int warp = readers; warp < warps_a_team; warp += readers) {
        states[i] = Reducer::join(states[i], load<1>(slot(i, warp + member() % readers))[0]);
      }
    }
    join_in_warp<readers, Reducer>(states);
  }
}

}  // namespace temper
