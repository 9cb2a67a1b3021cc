// The filters before Forward, for both devices. It follows hmm_rows.cuh.

constexpr f32 kByteScale = 3 / kLn2;
constexpr f32 kWordScale = 500 / kLn2;
constexpr f32 kByteBase = 190;
constexpr f32 kWordBase = 12000;

// What the filters need of a target's length.
struct Null {
  FLOWRUN_LANES explicit Null(int length)
      : stay{static_cast<f32>(null_stay(length))},
        score{null_score(length)},
        move{static_cast<f32>(log(f64{3.0F / static_cast<f32>(length + 3)}))},
        byte_move{-roundf(kByteScale * move)},
        is_long{length > kLongestProtein} {}

  f32 stay, score, move, byte_move;
  // Among many proteins in a row, chance outdoes the ungapped parts of one's strong domain, and
  // composition the whole of it. So the MSV and bias filters let such a target pass.
  bool is_long;
};

FLOWRUN_LANES bool passes(f32 score, f32 baseline, f32 cut) {
  return (score - baseline) / kLn2 >= cut;
}

// The MSV filter's bytes, which floats hold exactly.
struct Msv {
  FLOWRUN_LANES Msv(const Profile& profile, const Null& null)
      : bias{profile.byte_bias}, move{null.byte_move}, entry{move + profile.byte_entry} {}

  FLOWRUN_LANES f32 begin() const { return fmaxf(fmaxf(kByteBase, j) - entry, 0); }
  FLOWRUN_LANES void end(f32 e) { j = e + bias >= 255 ? kInfinity : fmaxf(j, e - 3); }
  FLOWRUN_LANES f32 score() const { return (j - move - kByteBase) / kByteScale - 3; }

  // Takes the score of the best single segment, or 0 if that is unknown. Returns whether the result
  // is exact; if not, a chain of segments may score more.
  FLOWRUN_LANES bool take_best(int best) {
    if (best > 0) end(begin() + static_cast<f32>(best));
    return best > 0 && (j <= kByteBase || j == kInfinity);
  }

  f32 bias, move, entry;
  f32 j = 0;
};

// Whether a pair with this best single segment may pass the MSV filter.
FLOWRUN_LANES bool is_candidate(const Profile& profile, const Null& null, int best) {
  Msv msv{profile, null};
  return null.is_long || !msv.take_best(best) || passes(msv.score(), null.score, profile.msv_cut);
}

template <class R>
FLOWRUN_LANES f32 chained_msv(R& row, const i16* scores, Msv msv, Target target) {
  const int depth = row.depth();
  fill(row, 0);
  for (int i = 1; i <= target.length && msv.j < kInfinity; ++i) {
    const i16* emissions = scores + target[i] * depth * kLanes;
    const Floats begin = splat(msv.begin());
    Floats diagonal = shift<1>(row.get(kMatch, depth - 1), 0);
    Floats end = splat(0);
    FLOWRUN_UNROLL
    for (int q = 0; q < depth; ++q) {
      const Floats cell = larger(diagonal, begin) + constant(emissions, q);
      diagonal = row.get(kMatch, q);
      row.set(kMatch, q, cell);
      end = larger(end, cell);
    }
    msv.end(largest_of(end));
  }
  return msv.score();
}

// The score of a null model that can also explain the profile's composition.
FLOWRUN_LANES f32 biased_null(const Tables& tables, const Profile& profile, const Null& null,
                              Target target) {
  if (tables.uses_bias == 0 || null.is_long) return null.score;
  const f32 mean = static_cast<f32>(profile.nodes) / 8;
  const f32 leave = 1 / (mean + 1);
  const f32 stay = mean / (mean + 1);
  f32 plain = 0.999F;
  f32 biased = 0.001F * profile.composition[target[1]];
  f32 score = null.score;
  // No odds exceed 100, so several steps fit in a float's range. Their loads then overlap.
  constexpr int kSteps = 8;
  for (int done = 1; done < target.length; done += kSteps) {
    f32 odds[kSteps];
    FLOWRUN_UNROLL
    for (int k = 0; k < kSteps; ++k) odds[k] = profile.composition[target.after(done + k)];
    FLOWRUN_UNROLL
    for (int k = 0; k < kSteps; ++k) {
      if (done + k >= target.length) break;
      const f32 entered = plain * (1 - null.stay) + biased * stay;
      plain = plain * null.stay + biased * leave;
      biased = entered * odds[k];
    }
    if (biased > 1e20F) {
      score += logf(biased);
      plain /= biased;
      biased = 1;
    }
  }
  return score + logf(plain + biased);
}

// Whether the best path's score `suffices`. Its 16-bit words are held in floats. They need not
// saturate below, where they never win.
template <class R, class Suffices>
FLOWRUN_LANES bool viterbi(R& row, const f32* transitions, const i16* scores, const Null& null,
                           Target target, Suffices suffices) {
  const f32 move = roundf(kWordScale * null.move);
  f32 j = -32768;
  const auto has_passed = [&] { return suffices((j + move - kWordBase) / kWordScale - 3); };
  fill(row, j);
  Transitions<Maxima<true>, R> t{transitions, row};
  for (int i = 1, symbol = target[1]; i <= target.length; ++i) {
    const i16* emissions = scores + symbol * row.depth() * kLanes;
    symbol = target.after(i);
    const f32 e = advance(row, t, fmaxf(j, kWordBase) + move, [&](int state, int q, Floats cell) {
      return state == kMatch ? cell + constant(emissions, q) : cell;
    });
    if (e - 500 <= j) continue;
    j = e - 500;
    if (e >= 32767 || has_passed()) return true;
  }
  return has_passed();
}

// Takes a candidate through the filters.
FLOWRUN_LANES Verdict judge(const Tables& tables, const Profile& profile, Target target, int best,
                            u8* row_memory) {
  const f32* transitions = tables.at<f32>(profile.offset);
  const auto* words = reinterpret_cast<const i16*>(transitions + profile.transition_count());
  const Null null{target.length};
  const f32 baseline = biased_null(tables, profile, null, target);
  const auto verdict_of = [&](f32 score) {
    if (!null.is_long && !passes(score, null.score, profile.msv_cut)) return kPassedNone;
    if (!null.is_long && !passes(score, baseline, profile.msv_cut)) return kPassedMsv;
    return passes(score, baseline, profile.sure_cut) ? kPassedViterbi : kPassedBias;
  };
  Msv single{profile, null};
  const bool exact = single.take_best(best);
  Verdict verdict = verdict_of(single.score());
  with_row(profile.depth, row_memory, [&](auto& row) {
    if (!exact && !null.is_long && verdict != kPassedViterbi) {
      verdict =
          verdict_of(chained_msv(row, words + profile.emission_count(), {profile, null}, target));
    }
    const auto suffices = [&](f32 score) { return passes(score, baseline, profile.viterbi_cut); };
    if (verdict == kPassedBias && viterbi(row, transitions, words, null, target, suffices))
      verdict = kPassedViterbi;
  });
  return verdict;
}
