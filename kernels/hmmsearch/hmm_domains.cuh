// The work on one region or envelope with full matrices, for both devices. It follows hmm_rows.cuh.

// A node, and where its values lie among the striped ones.
struct Place {
  int node, q, lane;

  FLOWRUN_LANES Place before(int depth) const {
    return q > 0 ? Place{node - 1, q - 1, lane} : Place{node - 1, depth - 1, lane - 1};
  }
};

struct Matrix {
  f32* cells;
  const f32* transitions;
  int depth;

  FLOWRUN_LANES Row<0> row(int i) const { return {cells + i64{i} * depth * 3 * kLanes, depth}; }
  FLOWRUN_LANES Place place(int node) const {
    return {node, (node - 1) % depth, (node - 1) / depth};
  }
  FLOWRUN_LANES f32 cell(int state, int i, Place at) const {
    return row(i).at(state, at.q)[at.lane];
  }
  FLOWRUN_LANES f32 transition(int which, Place at) const {
    return transitions[(at.q * kTransitions + which) * kLanes + at.lane];
  }
};

// A path on its way back through a domain.
struct Cursor {
  int state;
  int i;
  Place at;

  // Moves to the predecessor that `choose` picks from four weights, which `weigh(cell, transition)`
  // gives in the order of State. `begin` is the value of B in the row before.
  template <class Weigh, class Choose>
  FLOWRUN_LANES void retreat(const Matrix& matrix, f32 begin, Weigh weigh, Choose choose) {
    // Lanes that draw paths are in different states, so all make the same loads, with no branch.
    const bool match = state == kMatch;
    const f32 entry = matrix.transition(kEntry, at);
    if (state != kDelete) --i;
    if (state != kInsert) at = at.before(matrix.depth);
    const Place source = at.node > 0 ? at : Place{};
    const auto from = [&](int cell, int which, bool allowed) {
      const f32 by = matrix.transition(which, source);
      return weigh(matrix.cell(cell, i, source), allowed && at.node > 0 ? by : 0);
    };
    state =
        choose(from(kMatch,
                    match              ? kMM
                    : state == kInsert ? kMI
                                       : kMD,
                    true),
               from(kInsert, match ? kIM : kII, state != kDelete),
               from(kDelete, match ? kDM : kDD, state != kInsert), weigh(begin, match ? entry : 0));
    if (i == 0 || at.node == 0) state = kBegin;
  }
};

// One stream for each path, so that paths can be drawn in any order.
struct Random {
  u64 state;

  FLOWRUN_LANES f32 next() {
    state = state * 6364136223846793005UL + 1442695040888963407UL;
    const u64 mixed = (state ^ state >> 32) * 0xd6e8feb86659fd93UL;
    return static_cast<f32>(static_cast<u32>(mixed >> 40)) * 0x1p-24F;
  }
};

// Each lane draws a path. One with nothing left to draw goes through the loops all the same, which
// keeps a warp together.
struct Sampler {
  static constexpr int kNodeOdds = Workspace::kNodeOdds;

  Matrix matrix;
  const Flanks* flanks;
  const f32* node_odds;
  Target target;

  // Where a domain that ends in row i leaves the model.
  FLOWRUN_LANES Cursor draw_end(int i, Random& random) const {
    f32 left = random.next() * flanks[i].e;
    for (int q = matrix.depth - 1; q >= 0; --q) {
      for (int state = kMatch; state <= kDelete; state += kDelete) {
        const f32* cells = matrix.row(i).at(state, q);
        f32 all = 0;
        for (int lane = 0; lane < kLanes; ++lane) all += cells[lane];
        if (all > left) {
          int lane = 0;
          for (f32 through = cells[0]; through <= left; through += cells[lane]) ++lane;
          return {state, i, {lane * matrix.depth + q + 1, q, lane}};
        }
        left -= all;
      }
    }
    return {kMatch, i, matrix.place(1)};  // only by rounding
  }

  // Adds the domain's null2 odds, less one, to `tallies`, whose positions lie kLanes apart.
  // With `end` at 0 there is none.
  FLOWRUN_LANES Segment draw_domain(int end, Random& random, f32* tallies) const {
    const auto choose = [&](f32 match, f32 insert, f32 deletion, f32 begin) {
      const f32 mark = random.next() * (match + insert + deletion + begin);
      if (mark < match) return kMatch;
      if (mark < match + insert) return kInsert;
      return mark < match + insert + deletion ? kDelete : kBegin;
    };
    f32 odds[kNodeOdds] = {};
    Segment segment{end, 0, 0, 0};
    Cursor path = end > 0 ? draw_end(end, random) : Cursor{kBegin, 0, {}};
    while (any_lane(path.state != kBegin)) {
      if (path.state == kBegin) continue;
      if (path.state == kMatch) {
        if (segment.last == 0) segment = {0, path.i, 0, path.at.node};
        segment.first = path.i;
        segment.first_node = path.at.node;
      }
      if (path.state != kDelete)
        add_vectors<kNodeOdds>(odds, node_odds + (path.at.node - 1) * kNodeOdds);
      path.retreat(
          matrix, flanks[path.i - 1].b, [](f32 cell, f32 by) { return cell * by; }, choose);
    }
    f32 means[kNodeOdds];  // apart from the sums, which can then stay in registers
    FLOWRUN_UNROLL
    for (int k = 0; k < kNodeOdds; ++k)
      means[k] = odds[k] / static_cast<f32>(end - segment.first + 1) - 1;
    for (int i = segment.first + 1; i <= segment.last; ++i)
      add_to(tallies[i * kLanes], means[target[i]]);
    return segment;
  }

  FLOWRUN_LANES void draw_path(int path, u64 seed, f32* tallies, Segment* segments,
                               int room) const {
    Random random{(seed * kPaths + path) * 0x9e3779b97f4a7c15UL};
    int count = 0;
    for (int i = path < kPaths ? target.length : 0;;) {
      while (i > 0 && random.next() * (count == 0 ? flanks[i].c : flanks[i].j) >= flanks[i].e / 2)
        --i;
      if (!any_lane(i > 0)) break;
      const Segment segment = draw_domain(i, random, tallies);
      if (i == 0) continue;
      if (count < room) segments[path * room + count] = segment;
      ++count;
      i = segment.first - 1;
      if (random.next() * (flanks[i].n + flanks[i].j) < flanks[i].n) i = 0;
    }
    if (path < kPaths && count < room) segments[path * room + count] = {};
  }
};

FLOWRUN_LANES void sample_paths(const Sampler& sampler, u64 seed, f32* tallies, int room,
                                u8* result) {
  const int length = sampler.target.length;
  auto* null2 = reinterpret_cast<f32*>(result);
  auto* segments = reinterpret_cast<Segment*>(null2 + length);
  for (int i = 1; i <= length; ++i) store(tallies, i, splat(0));
  each_lane([&](int lane) {
    for (int first = 0; first < kPaths; first += kLanes)
      sampler.draw_path(first + lane, seed, tallies + lane, segments, room);
  });
  for (int i = 1; i <= length; ++i) null2[i - 1] = 1 + sum_of(load(tallies, i)) / kPaths;
}

// Turns Forward's matrix into posteriors, and those into the envelope's null2 odds.
template <class R>
FLOWRUN_LANES void decode(R& row, const Odds& odds, Target target, const Matrix& matrix,
                          const Flanks* flanks, Total total, Flanking* flanking, f32* null2) {
  backward(row, odds, target, [&](int i, const Flanks& back) {
    if (i == 0) return;
    prefetch(flanks + (i > kFlanksAhead ? i - kFlanksAhead : 0), 0);
    const Floats weight = splat(total.weight(flanks[i], back));
    const Row<0> kept = matrix.row(i);
    FLOWRUN_UNROLL
    for (int q = 0; q < row.depth(); ++q) {
      matrix.row(i - 1).expect(kMatch, q);
      matrix.row(i - 1).expect(kInsert, q);
      const Floats match = smaller(kept.get(kMatch, q) * row.get(kMatch, q) * weight, splat(2));
      const Floats insert = smaller(kept.get(kInsert, q) * row.get(kInsert, q) * weight, splat(2));
      kept.set(kMatch, q, match);
      kept.set(kInsert, q, insert);
      row.set(kDelete, q, row.get(kDelete, q) + match);
    }
    const f32 looped = odds.loop * total.weight(flanks[i - 1], back);
    flanking[i].before = fminf(flanks[i - 1].n * back.n * looped, 2);
    flanking[i].after = fminf(flanks[i - 1].c * back.c * looped, 2);
  });
  for (int symbol = 1; symbol < kSymbols; ++symbol) {
    if (members_of(symbol) != 1U << symbol) continue;
    Floats excess = splat(0);
    FLOWRUN_UNROLL
    for (int q = 0; q < row.depth(); ++q) {
      const Floats gain = constant(odds.of(symbol), q) + splat(-1);
      excess = mul_add(row.get(kDelete, q), gain, excess);
    }
    null2[symbol] = 1 + sum_of(excess) / static_cast<f32>(target.length);
  }
}

struct BestEnd {
  int i;
  f32 cell;
  f32 sum;  // of the whole path
};

// Turns the posteriors into the greatest sums of them along a path.
template <class R>
FLOWRUN_LANES BestEnd maximise_accuracy(R& row, const Matrix& matrix, int length,
                                        Flanking* flanking) {
  fill(row, -kInfinity);
  copy_row(row, matrix.row(0), kDelete + 1);
  BestEnd best{length, 0, -kInfinity};
  f32 before = 0;
  Transitions<Maxima<false>, R> t{matrix.transitions, row};
  for (int i = 1; i <= length; ++i) {
    const Row<0> kept = matrix.row(i);
    const Flanking here = flanking[i];
    flanking[i].best_before = before;
    const f32 end = advance(row, t, before, [&](int state, int q, Floats cell) {
      matrix.row(i < length ? i + 1 : i).expect(state, q);
      return cell + kept.get(state, q);
    });
    copy_row(row, kept, kDelete + 1);
    before += here.before;
    best.sum += here.after;
    if (end >= best.sum) best = {i, end, end};
  }
  sync_lanes();
  return best;
}

// A cell's posterior is what it adds to its best predecessor.
FLOWRUN_LANES void trace_alignment(const Matrix& matrix, int nodes, const Flanking* flanking,
                                   BestEnd end, Envelope& envelope) {
  int node = 1;
  while (node < nodes && matrix.cell(kMatch, end.i, matrix.place(node)) != end.cell) ++node;
  Segment aligned{end.i, end.i, node, node};
  auto* columns = reinterpret_cast<u8*>(&envelope + 1);
  int count = 0;
  for (Cursor path{kMatch, end.i, matrix.place(node)}; path.state != kBegin;) {
    const int state = path.state;
    const f32 sum = matrix.cell(state, path.i, path.at);
    aligned.first = path.i;
    aligned.first_node = path.at.node;
    f32 best = 0;
    path.retreat(
        matrix, flanking[path.i].best_before,
        [](f32 cell, f32 by) { return by > 0 ? cell : -kInfinity; },
        [&](f32 match, f32 insert, f32 deletion, f32 begin) {
          best = fmaxf(fmaxf(match, insert), fmaxf(deletion, begin));
          if (best == match) return kMatch;
          if (best == insert) return kInsert;
          return best == deletion ? kDelete : kBegin;
        });
    const f32 tenths = fminf(fmaxf(10 * (sum - best) + 0.5F, 0), 10);
    columns[count++] = static_cast<u8>(state * 16 + static_cast<int>(tenths));
  }
  envelope.aligned = aligned;
  envelope.columns = count;
}

// Samples paths through a region, or scores and aligns an envelope.
FLOWRUN_LANES void resolve(const Tables& tables, const BatchEntry& entry, Target target, u8* work,
                           u8* result) {
  const Profile& profile = tables.profile(entry.tags[kModelTag]);
  const int room = entry.tags[kSegmentsTag];
  const bool samples = room > 0;
  const Workspace at{profile, target.length, true, samples};
  const Odds odds{tables, profile, entry.tags[kTargetLengthTag], samples};
  const Matrix matrix{reinterpret_cast<f32*>(work + at.matrix), odds.transitions, profile.depth};
  auto* flanks = reinterpret_cast<Flanks*>(work + at.flanks);
  auto* flanking = reinterpret_cast<Flanking*>(work + at.decoded);
  auto& envelope = *reinterpret_cast<Envelope*>(result);
  BestEnd end{};
  with_row(profile.depth, work, [&](auto& row) {
    const Total total = forward(row, odds, target, flanks, [&](int i) {
      samples ? copy_row(row, matrix.row(i), kDelete + 1) : copy_row(row, matrix.row(i), kDelete);
    });
    if (samples) return;
    envelope.score = total.nats();
    decode(row, odds, target, matrix, flanks, total, flanking, envelope.null2);
    end = maximise_accuracy(row, matrix, target.length, flanking);
  });
  if (!samples) {
    envelope.accuracy = end.sum / static_cast<f32>(target.length);
    return trace_alignment(matrix, profile.nodes, flanking, end, envelope);
  }
  auto* node_odds = reinterpret_cast<f32*>(work + at.node_odds);
  each_lane([&](int lane) {
    for (int q = 0, k = lane * profile.depth; q < profile.depth && k < profile.nodes; ++q, ++k) {
      for (int symbol = 0; symbol < Workspace::kNodeOdds; ++symbol) {
        node_odds[k * Workspace::kNodeOdds + symbol] =
            null2_odds(odds.emissions + q * kLanes + lane, odds.stride, symbol % kSymbols);
      }
    }
  });
  sample_paths({matrix, flanks, node_odds, target}, tables.seed,
               reinterpret_cast<f32*>(work + at.tallies), room, result);
}
