// The Forward filter, and the regions of a target that hold domains, for both devices. It follows
// hmm_filters.cuh.

// How many segments a path through the region may need, or 0 if it holds a single domain.
FLOWRUN_LANES int segments_in(const Decoded* decoded, int first, int last) {
  f32 begins = 0;
  for (int i = first; i <= last; ++i) begins += decoded[i - 1].begins_next;
  const int room = 5 + 2 * static_cast<int>(fminf(begins, static_cast<f32>(last - first)));
  f32 ends = 0;
  for (int i = first; i <= last; ++i) {
    ends += decoded[i].ends;
    if (fminf(ends, begins) >= 0.20F) return room;
    begins -= decoded[i - 1].begins_next;
  }
  return 0;
}

FLOWRUN_LANES void list_regions(const Decoded* decoded, int length, Parse& parse, Region* regions) {
  f64 expected = 0;
  int first = 0;
  bool active = false;
  for (int i = 1; i <= length; ++i) {
    const f32 begins = decoded[i - 1].begins_next;
    const f32 inside = decoded[i].inside;
    expected += begins;
    if (!active) {
      if (first == 0 || inside - begins < 0.10F) first = i;
      active = inside >= 0.25F;
    } else if (inside - decoded[i].ends < 0.10F) {
      regions[parse.regions++] = {first, i, segments_in(decoded, first, i)};
      first = 0;
      active = false;
    }
  }
  parse.expected = static_cast<f32>(expected);
}

FLOWRUN_LANES void find_regions(const Tables& tables, const BatchEntry& entry, Target target,
                                u8* work, u8* result) {
  const Profile& profile = tables.profile(entry.tags[kModelTag]);
  const Workspace at{profile, target.length, false, false};
  auto* flanks = reinterpret_cast<Flanks*>(work + at.flanks);
  auto* decoded = reinterpret_cast<Decoded*>(work + at.decoded);
  const Odds odds{tables, profile, target.length, true};
  const f32 baseline = biased_null(tables, profile, Null{target.length}, target);
  Parse parse{};
  bool decodes = false;
  const auto decode = [&](auto& row, auto precision) {
    using Real = decltype(precision);
    const Total total = forward<Real>(row, odds, target, flanks, [](int) {});
    parse.forward = total.nats();
    parse.passed = passes(parse.forward, baseline, profile.forward_cut) ? 1 : 0;
    decodes = parse.passed != 0 && total.scaled > 0;
    if (!decodes) return;
    Flanks here = flanks[target.length];
    backward<Real>(row, odds, target, [&](int i, const Flanks& back) {
      prefetch(flanks + (i > kFlanksAhead ? i - kFlanksAhead : 0), 0);
      const Flanks before = flanks[i > 0 ? i - 1 : 0];
      const f32 weight = total.weight(here, back);
      const f32 outside = before.n * back.n + before.j * back.j + before.c * back.c;
      decoded[i] = {here.b * back.b * weight, here.e * back.e * weight,
                    1 - outside * odds.loop * total.weight(before, back)};
      here = before;
    });
  };
  if (target.length > kLongestProtein) {
    with_row<0>(profile.depth, work, [&](auto& row) { decode(row, f64{}); });
  } else {
    with_row(profile.depth, work, [&](auto& row) { decode(row, f32{}); });
  }
  if (decodes)
    list_regions(decoded, target.length, parse, reinterpret_cast<Region*>(result + sizeof parse));
  *reinterpret_cast<Parse*>(result) = parse;
}
