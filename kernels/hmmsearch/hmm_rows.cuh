// The recurrences, written once for both devices. What comes before this defines Floats, a value
// for each of kLanes lanes, and its operations. All else is computed alike by every lane of a warp,
// so `sync_lanes` must come between a write to memory and another lane's use of it.

constexpr f32 kInfinity = infinity();
constexpr f32 kLn2 = 0.69314718056F;
constexpr int kFlanksAhead = 6;  // rows, for prefetching

// One row's match, insert and delete cells: in registers, or with no kDepth in memory.
template <int kDepth>
struct Row {
  static constexpr int kSteps = kDepth;
  Floats cells[3][kDepth];

  FLOWRUN_LANES int depth() const { return kDepth; }
  FLOWRUN_LANES Floats get(int state, int q) const { return cells[state][q]; }
  FLOWRUN_LANES void set(int state, int q, Floats value) { cells[state][q] = value; }
};

template <>
struct Row<0> {
  static constexpr int kSteps = 0;
  f32* cells;
  int steps;

  FLOWRUN_LANES int depth() const { return steps; }
  FLOWRUN_LANES f32* at(int state, int q) const { return cells + (q * 3 + state) * kLanes; }
  FLOWRUN_LANES Floats get(int state, int q) const { return load(cells, q * 3 + state); }
  FLOWRUN_LANES void set(int state, int q, Floats value) const {
    store(cells, q * 3 + state, value);
  }
  FLOWRUN_LANES void expect(int state, int q) const { prefetch(cells, q * 3 + state); }
};

// Calls `use` with a row: in registers if the device has them for this depth, or else in `memory`.
template <int kDepth = kDeepestInRegisters, class Use>
FLOWRUN_LANES void with_row(int depth, u8* memory, Use use) {
  if constexpr (kDepth == 0) {
    Row<0> row{reinterpret_cast<f32*>(memory), depth};
    use(row);
  } else if (depth == kDepth) {
    Row<kDepth> row;
    use(row);
  } else {
    with_row<shallower(kDepth)>(depth, memory, use);
  }
}

template <class R>
FLOWRUN_LANES void fill(R& row, f32 value) {
  FLOWRUN_UNROLL
  for (int q = 0; q < row.depth(); ++q) {
    for (int state = kMatch; state <= kDelete; ++state) row.set(state, q, splat(value));
  }
}

// Copies the states before `end`.
template <class R>
FLOWRUN_LANES void copy_row(const R& row, Row<0> to, int end) {
  FLOWRUN_UNROLL
  for (int q = 0; q < row.depth(); ++q) {
    for (int state = kMatch; state < end; ++state) to.set(state, q, row.get(state, q));
  }
}

// Divides the states before `end`, and the flanks, by a power of two near `size`, which is exact.
template <class R, class Real>
FLOWRUN_LANES void rescale(R& row, int end, FlanksOf<Real>& flanks, f32 size) {
  if (size <= 1e4F) return;
  const int exponent = static_cast<int>(bits_of(size) >> 23) - 127;
  const f32 by = float_of((127 - exponent) << 23);
  FLOWRUN_UNROLL
  for (int q = 0; q < row.depth(); ++q) {
    for (int state = kMatch; state < end; ++state) row.set(state, q, row.get(state, q) * splat(by));
  }
  flanks = {flanks.n * by, flanks.j * by, flanks.b * by,
            flanks.c * by, flanks.e * by, flanks.exponent + exponent};
}

// Forward sums odds, Viterbi takes the best sum of scores, and optimal accuracy does the same with
// transitions that only allow or forbid.
struct Sums {
  static constexpr f32 kNone = 0;
  static constexpr bool kScores = false;
  static FLOWRUN_LANES Floats weight(Floats listed) { return listed; }
  static FLOWRUN_LANES Floats pass(Floats from, Floats by) { return from * by; }
  static FLOWRUN_LANES Floats join(Floats a, Floats b) { return a + b; }
  static FLOWRUN_LANES Floats merge(Floats from, Floats by, Floats into) {
    return mul_add(from, by, into);
  }
  static FLOWRUN_LANES f32 across(Floats all) { return sum_of(all); }
};

template <bool kWeighted>
struct Maxima {
  static constexpr f32 kNone = -kInfinity;
  static constexpr bool kScores = kWeighted;
  static FLOWRUN_LANES Floats weight(Floats listed) {
    return kWeighted ? listed : if_positive(listed, splat(0), splat(kNone));
  }
  static FLOWRUN_LANES Floats pass(Floats from, Floats by) { return from + by; }
  static FLOWRUN_LANES Floats join(Floats a, Floats b) { return larger(a, b); }
  static FLOWRUN_LANES Floats merge(Floats from, Floats by, Floats into) {
    return larger(pass(from, by), into);
  }
  static FLOWRUN_LANES f32 across(Floats all) { return largest_of(all); }
};

// A table as a Ring weighs it. A GPU would spend most of its time loading it, so as many kinds of
// transition as fit beside the row stay in registers, first those that are used twice.
template <class Ring, class R>
struct Transitions {
  static constexpr int kRoom = R::kSteps > 0 ? kRowRegisters / R::kSteps - 3 : 0;
  static constexpr int kHeld = kRoom < 0 ? 0 : kRoom < kTransitions ? kRoom : kTransitions;

  FLOWRUN_LANES Transitions(const f32* from, const R& row)
      : first{from}, table{from}, depth{row.depth()} {
    FLOWRUN_UNROLL
    for (int kind = 0; kind < kHeld; ++kind) {
      FLOWRUN_UNROLL
      for (int q = 0; q < R::kSteps; ++q)
        held[kind * R::kSteps + q] = listed(q, (kind + kDD) % kTransitions);
    }
  }

  FLOWRUN_LANES void start_row(const R& row) {
    if constexpr (kHeld < kTransitions) table = reloaded(first, row.get(kInsert, 0));
  }
  FLOWRUN_LANES Floats operator()(int q, int which) const {
    const int kind = (which + kTransitions - kDD) % kTransitions;
    return kind < kHeld ? held[kind * R::kSteps + q] : listed(q, which);
  }
  FLOWRUN_LANES Floats span(int which) const {
    return listed(R::kSteps > 0 ? R::kSteps : depth, which);
  }
  FLOWRUN_LANES Floats listed(int q, int which) const {
    return Ring::weight(constant(table, q * kTransitions + which));
  }

  const f32* first;
  const f32* table;  // the same, though the compiler takes it for new in each row
  int depth;
  Floats held[kHeld * R::kSteps + 1];
};

// Carries delete paths from lane to lane: toward later nodes if kWay is 1, and earlier if it is -1.
template <int kWay, int kStep = 0, class Ring, class R>
FLOWRUN_LANES Floats carry_deletes(Floats leaving, const Transitions<Ring, R>& t) {
  if constexpr (kStep == kScanSteps) {
    return shift<kWay>(leaving, Ring::kNone);
  } else {
    const Floats span = t.span(kStep + (kWay > 0 ? kUpTo : kFromOn));
    const Floats further = shift<kWay * (1 << kStep)>(leaving, Ring::kNone);
    return carry_deletes<kWay, kStep + 1>(Ring::merge(further, span, leaving), t);
  }
}

// Turns a row into the next and returns its E. `emit(state, q, cell)` applies an emission.
template <class Ring, class R, class Emit>
FLOWRUN_LANES f32 advance(R& row, Transitions<Ring, R>& t, f32 begin, Emit emit) {
  t.start_row(row);
  const int depth = row.depth();
  const auto toward_match = [&](int q) {
    const Floats matched = Ring::pass(row.get(kMatch, q), t(q, kMM));
    return Ring::merge(row.get(kDelete, q), t(q, kDM),
                       Ring::merge(row.get(kInsert, q), t(q, kIM), matched));
  };
  Floats diagonal = shift<1>(toward_match(depth - 1), Ring::kNone);
  Floats deleted = splat(Ring::kNone);
  Floats end = deleted;
  FLOWRUN_UNROLL
  for (int q = 0; q < depth; ++q) {
    const Floats match = emit(kMatch, q, Ring::merge(splat(begin), t(q, kEntry), diagonal));
    diagonal = toward_match(q);
    const Floats opened = Ring::pass(row.get(kMatch, q), t(q, kMI));
    row.set(kInsert, q, emit(kInsert, q, Ring::merge(row.get(kInsert, q), t(q, kII), opened)));
    row.set(kMatch, q, match);
    row.set(kDelete, q, deleted);
    end = Ring::join(end, Ring::kNone == 0 ? match + deleted : match);  // no best path ends deleted
    deleted = Ring::merge(deleted, t(q, kDD), Ring::pass(match, t(q, kMD)));
  }
  // E needn't wait for the delete paths between lanes, and most often no best path takes one.
  if constexpr (Ring::kNone == 0) end = mul_add(deleted, t.span(kBeyond), end);
  const f32 e = Ring::across(end);
  if (Ring::kScores && largest_of(deleted + t.span(kBeyond)) <= begin) return e;
  deleted = carry_deletes<1>(deleted, t);
  FLOWRUN_UNROLL
  for (int q = 0; q < depth; ++q) {
    row.set(kDelete, q, Ring::join(row.get(kDelete, q), deleted));
    deleted = Ring::pass(deleted, t(q, kDD));
  }
  return e;
}

// A profile's odds, and the flanks for a target of some length.
struct Odds {
  FLOWRUN_LANES Odds(const Tables& tables, const Profile& profile, int length, bool multihit)
      : transitions{tables.at<f32>(profile.offset)},
        emissions{transitions + profile.transition_count()},
        stride{profile.depth * kLanes},
        move{(multihit ? 3.0F : 2.0F) / static_cast<f32>(length + (multihit ? 3 : 2))},
        loop{1 - move},
        again{multihit ? 0.5F : 0},
        leave{1 - again} {}

  FLOWRUN_LANES const f32* of(int symbol) const { return emissions + symbol * stride; }

  const f32* transitions;
  const f32* emissions;
  int stride;
  f32 move, loop, again, leave;
};

// The sum over all paths.
struct Total {
  f32 scaled;
  int exponent;

  FLOWRUN_LANES f32 nats() const {
    return static_cast<f32>(log(f64{scaled}) + exponent * 0.6931471805599453);
  }
  // Turns the product of a Forward and a Backward value into a probability.
  FLOWRUN_LANES f32 weight(const Flanks& forward, const Flanks& backward) const {
    const int power = forward.exponent + backward.exponent - exponent;
    return power < -126
               ? 0
               : fminf(float_of((127 + (power < 100 ? power : 100)) << 23) / scaled, 1e36F);
  }
};

// Keeps every row's flanks, and calls `visit(i)` with each row from 0 on. The flanks are summed as
// Real: each row changes them by about 3 / length, which a float loses in a very long target.
template <class Real = f32, class R, class Visit>
FLOWRUN_LANES Total forward(R& row, const Odds& odds, Target target, Flanks* kept, Visit visit) {
  fill(row, 0);
  Transitions<Sums, R> t{odds.transitions, row};
  const Real loop = 1 - Real{odds.move};
  FlanksOf<Real> f{1, 0, odds.move, 0, 0, 0};
  kept[0] = f.rounded();
  visit(0);
  for (int i = 1, symbol = target[1]; i <= target.length; ++i) {
    const f32* emissions = odds.of(symbol);
    symbol = target.after(i);
    f.e = advance(row, t, static_cast<f32>(f.b), [&](int state, int q, Floats cell) {
      return state == kMatch ? cell * constant(emissions, q) : cell;
    });
    f.n *= loop;
    f.j = f.j * loop + f.e * odds.again;
    f.c = f.c * loop + f.e * odds.leave;
    f.b = (f.n + f.j) * odds.move;
    rescale(row, kDelete + 1, f, static_cast<f32>(f.e));
    kept[i] = f.rounded();
    visit(i);
  }
  sync_lanes();
  return {static_cast<f32>(f.c * odds.move), f.exponent};
}

// Calls `visit(i, flanks)` with each row from the last to 0. The delete cells start as zeros and
// are the caller's to use.
template <class Real = f32, class R, class Visit>
FLOWRUN_LANES void backward(R& row, const Odds& odds, Target target, Visit visit) {
  const int depth = row.depth();
  fill(row, 0);
  Transitions<Sums, R> t{odds.transitions, row};
  const Real loop = 1 - Real{odds.move};
  FlanksOf<Real> f{};
  for (int i = target.length, symbol = 0; i >= 0; --i) {
    t.start_row(row);
    const f32* emissions = odds.of(symbol);
    symbol = target[i > 0 ? i : 1];
    Floats begin = splat(0);
    FLOWRUN_UNROLL
    for (int q = 0; q < depth; ++q) {
      const Floats emitted = row.get(kMatch, q) * constant(emissions, q);
      row.set(kMatch, q, emitted);
      begin = mul_add(emitted, t(q, kEntry), begin);
    }
    // The delete paths that return to a match state needn't wait for E.
    const Floats beyond = shift<-1>(row.get(kMatch, 0), 0);
    Floats next = beyond;
    Floats deleted = splat(0);
    FLOWRUN_UNROLL
    for (int q = depth - 1; q >= 0; --q) {
      deleted = mul_add(deleted, t(q, kDD), next * t(q, kDM));
      next = row.get(kMatch, q);
    }
    deleted = carry_deletes<-1>(deleted, t);
    f.b = sum_of(begin);
    f.c = i == target.length ? odds.move : f.c * loop;
    f.j = f.j * loop + f.b * odds.move;
    f.n = f.n * loop + f.b * odds.move;
    f.e = f.c * odds.leave + f.j * odds.again;

    const Floats end = splat(static_cast<f32>(f.e));
    deleted = mul_add(end, t.span(kBeyond), deleted);
    next = beyond;
    FLOWRUN_UNROLL
    for (int q = depth - 1; q >= 0; --q) {
      const Floats emitted = row.get(kMatch, q);
      const Floats inserted = row.get(kInsert, q);
      const Floats gapless = mul_add(next, t(q, kMM), end);
      row.set(kMatch, q, mul_add(deleted, t(q, kMD), mul_add(inserted, t(q, kMI), gapless)));
      row.set(kInsert, q, mul_add(inserted, t(q, kII), next * t(q, kIM)));
      deleted = mul_add(deleted, t(q, kDD), mul_add(next, t(q, kDM), end));
      next = emitted;
    }
    rescale(row, kDelete, f, static_cast<f32>(f.b));
    visit(i, f.rounded());
  }
  sync_lanes();
}
