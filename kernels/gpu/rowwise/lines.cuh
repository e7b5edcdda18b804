// Reductions, softmax and normalisation: a team folds each line with a reducer, and then writes its result or
// maps its terms. On each of its `trips` a thread takes `items` packs. With one trip they stay in registers,
// so the line is read once.
//
// A line may be cut into `parts`, a block each. One launch then leaves their states in the workspace, and a
// second joins them. No atomics are used, so a result is the same every time.
namespace temper {

using State = Reducer::State;

constexpr int side = across ? width : 1;  // Lines to a thread.
constexpr int along = width / side;       // Positions to a pack.
constexpr Index trip_length = lanes * items * along;

struct Chunk {
  Index line;
  Index first;
  Pack<float, width> terms[items];

  DEVICE Index position(int item) const { return first + item * lanes * along; }
  DEVICE bool has(const Arguments& arguments, int item) const {
    return (is_even || position(item) < arguments.length) && Geometry::has(line, position(item));
  }
  DEVICE Index at(const Arguments& arguments, int item) const {
    return has(arguments, item) ? Geometry::at(arguments, line, position(item)) : 0;
  }
};

DEVICE Chunk read_chunk(const Arguments& arguments, Index line, Index trip) {
  Chunk chunk{line, trip * trip_length + member() * along, {}};
  UNROLL for (int i = 0; i < items; ++i) chunk.terms[i] =
      Before::of<width>(arguments, chunk.at(arguments, i), {});
  return chunk;
}

DEVICE State state_of(const Arguments& arguments, const Chunk& chunk, int which) {
  return Reducer::of([&](auto visit) {
    UNROLL for (int i = 0; i < items; ++i) {
      UNROLL for (int j = 0; j < along; ++j)
          visit(chunk.terms[i][which + j], chunk.has(arguments, i), chunk.position(i) + j);
    }
  });
}

// A long sum of floats drifts, so every few trips a sum is handed on to a double.
template <class R>
struct Carried {
  typename R::State state = R::none();
  DEVICE void add(typename R::State more) { state = R::join(state, more); }
  DEVICE typename R::State total() const { return state; }
};

struct CarriedSum {
  double sum = 0;
  DEVICE void add(float more) { sum += more; }
  DEVICE float total() const { return static_cast<float>(sum); }
};
template <>
struct Carried<Sum> : CarriedSum {};
template <>
struct Carried<Mean> : CarriedSum {};
template <>
struct Carried<RmsNorm> : CarriedSum {};

DEVICE void fold_trips(const Arguments& arguments, Index line, Index begin, Index end,
                       State (&states)[side]) {
  UNROLL for (State& state : states) state = Reducer::none();
  ROLLED for (Index trip = begin; trip < end; ++trip) {
    const Chunk chunk = read_chunk(arguments, line, trip);
    UNROLL for (int i = 0; i < side; ++i) states[i] = Reducer::join(states[i], state_of(arguments, chunk, i));
  }
}

DEVICE void fold_part(const Arguments& arguments, Index line, Index part, State (&states)[side]) {
  constexpr Index stint = 32;
  const Index end = (part + 1) * arguments.trips;
  if (arguments.trips <= stint) return fold_trips(arguments, line, part * arguments.trips, end, states);
  Carried<Reducer> carried[side];
  ROLLED for (Index trip = part * arguments.trips; trip < end; trip += stint) {
    fold_trips(arguments, line, trip, smaller(trip + stint, end), states);
    UNROLL for (int i = 0; i < side; ++i) carried[i].add(states[i]);
  }
  UNROLL for (int i = 0; i < side; ++i) states[i] = carried[i].total();
}

DEVICE State* kept_state(const Arguments& arguments, Index line, Index part) {
  return static_cast<State*>(arguments.workspace) +
         (across ? part * arguments.lines + line : line * parts + part);
}

DEVICE void fold_kept_states(const Arguments& arguments, Index line, State (&states)[side]) {
  constexpr int together = 4;
  UNROLL for (State& state : states) state = Reducer::none();
  ROLLED for (Index first = member(); first < parts; first += together * lanes) {
    UNROLL for (int i = 0; i < together; ++i) {
      const Index part = first + i * lanes;
      const auto kept = load<side>(kept_state(arguments, line, smaller(part, parts - 1)));
      UNROLL for (int j = 0; j < side; ++j) states[j] =
          Reducer::join(states[j], part < parts ? kept[j] : Reducer::none());
    }
  }
}

// A template, since it only compiles for a reducer that maps.
template <class R, class Program = After>
DEVICE void map_chunk(const Arguments& arguments, const Chunk& chunk, const State (&states)[side]) {
  constexpr int together = 4;
  UNROLL for (int first = 0; first < items; first += together) {
    Pack<float, width> values[together];
    UNROLL for (int i = first; i < smaller(first + together, items); ++i) {
      UNROLL for (int j = 0; j < width; ++j) {
        values[i - first][j] =
            typename R::Map(states[j % side], arguments.length, epsilon())(chunk.terms[i][j]);
      }
      values[i - first] = Program::of(arguments, chunk.at(arguments, i), values[i - first]);
    }
    UNROLL for (int i = first; i < smaller(first + together, items); ++i) {
      if (chunk.has(arguments, i)) put(arguments, chunk.at(arguments, i), values[i - first]);
    }
  }
}

template <class R>
DEVICE void conclude(const Arguments& arguments, const Chunk& held, Index part, const State (&states)[side]) {
  if constexpr (outputs > 1 && !leaves_states) {
    UNROLL for (int i = 0; i < side; ++i) {
      if (member() == 0 && part == 0)
        R::template put_others<Geometry>(arguments, held.line + i, states[i], epsilon());
    }
  }
  if constexpr (leaves_states) {
    if (member() == 0)
      store(kept_state(arguments, held.line, part), reinterpreted<Pack<State, side>>(states));
  } else if constexpr (!R::maps) {
    if (member() != 0) return;
    Pack<After::Value, side> results;
    UNROLL for (int i = 0; i < side; ++i) results[i] =
        R::result(states[i], Geometry::count(arguments, held.line));
    put(arguments, held.line, After::of(arguments, held.line, results));
  } else if (arguments.trips == 1) {
    map_chunk<R>(arguments, held, states);
  } else {
    // Backwards, since the latest terms are the likeliest to be in cache.
    ROLLED for (Index trip = (part + 1) * arguments.trips; trip-- > part * arguments.trips;) {
      map_chunk<R>(arguments, read_chunk(arguments, held.line, trip), states);
    }
  }
}

DEVICE void run_block(const Arguments& arguments, Index block) {
  const Index part = block / arguments.tiles;
  const Index line = (block % arguments.tiles * teams + team()) * side;
  wait_for_inputs();

  // A team past the end does the last lines again, since it must come to the same barrier.
  Chunk held{smaller<Index>(line, arguments.lines - side), 0, {}};
  if (arguments.trips == 1 && (Reducer::maps || !joins_states)) held = read_chunk(arguments, held.line, part);
  State states[side];
  if constexpr (joins_states) {
    fold_kept_states(arguments, held.line, states);
  } else if (arguments.trips == 1) {
    UNROLL for (int i = 0; i < side; ++i) states[i] = state_of(arguments, held, i);
  } else {
    fold_part(arguments, held.line, part, states);
  }
  join_in_team<Reducer, Reducer::maps && !leaves_states>(states);
  if (line < arguments.lines) conclude<Reducer>(arguments, held, part, states);
}

}  // namespace temper
