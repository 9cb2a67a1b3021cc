// What the host and the kernels of a profile search agree on. NVRTC compiles this file too, so it
// includes nothing and follows base/buffer.hpp and <cmath>.
#pragma once

namespace flowrun::hmm {

// A symbol is a letter's low five bits: 1 to 26 in either case. 0 is a non-residue.
constexpr int kSymbols = 27;

// A model's nodes are striped over a warp's lanes, on the CPU too: node k + 1 lies in lane
// k / depth, at step k % depth.
constexpr int kLanes = 32;
constexpr int kScanSteps = 5;

// Tables hold kLanes values of each for every step. All leave a node, except the entry.
enum Transition { kMM, kIM, kDM, kMI, kII, kMD, kDD, kEntry, kTransitions };

// After the steps come kLanes values of each of these. The first two are products of kDD over 1, 2,
// 4... lanes: those up to each lane, and those from it on. kBeyond is what a delete path that
// leaves a lane is worth in all later ones: with odds, to E, and with scores, above entering anew.
enum Span { kUpTo, kFromOn = kScanSteps, kBeyond = 2 * kScanSteps, kSpans };

// The residues that a symbol stands for, a bit each.
constexpr u32 members_of(int symbol) {
  const auto bit = [](char letter) { return 1U << (letter & 31); };
  switch (symbol | 64) {
    case '@':
      return 0;
    case 'B':
      return bit('D') | bit('N');
    case 'J':
      return bit('I') | bit('L');
    case 'Z':
      return bit('E') | bit('Q');
    case 'O':
      return bit('K');
    case 'U':
      return bit('C');
    case 'X':
      return (1U << kSymbols) - 2 - bit('B') - bit('J') - bit('Z') - bit('O') - bit('U') - bit('X');
    default:
      return 1U << symbol;
  }
}

// Extends a composition correction, whose residues lie `stride` apart, to any symbol.
inline f32 null2_odds(const f32* odds, int stride, int symbol) {
  const u32 members = members_of(symbol);
  if (members == 1U << symbol) return odds[symbol * stride];
  f32 sum = 0;
  f32 count = 0;
  for (int residue = 1; residue < kSymbols; ++residue) {
    if ((members >> residue & 1) == 0) continue;
    sum += odds[residue * stride];
    ++count;
  }
  return members == 0 ? 1 : sum / count;
}

// HMMER takes no longer target. One that is, such as a translated genome, is many proteins in a
// row.
constexpr int kLongestProtein = 100'000;

// The null model's chance of another residue, and its score in nats.
inline f64 null_stay(int length) {
  if (length > kLongestProtein) return length / (length + 1.0);
  return static_cast<f32>(length) / static_cast<f32>(length + 1);
}
inline f32 null_score(int length) {
  const f64 stay = null_stay(length);
  return static_cast<f32>(length * log(stay) + log(1 - stay));
}

// The depths for which a GPU keeps a row in registers, from the deepest down to 0.
constexpr int kDeepest = 32;
constexpr int shallower(int depth) { return depth - (depth > 16 ? 8 : depth > 8 ? 4 : 2); }

struct Profile {
  i32 nodes;
  i32 depth;
  i64 offset;  // of its transitions, which its emissions follow
  f32 byte_bias;
  f32 byte_entry;
  // The bit scores at which P-values meet their thresholds.
  f32 msv_cut, sure_cut, viterbi_cut, forward_cut;
  f32 composition[kSymbols];  // odds

  i64 transition_count() const { return (depth * kTransitions + kSpans) * kLanes; }
  i64 emission_count() const { return kSymbols * depth * kLanes; }
};

// The first filter packs several models side by side into the lanes of a strip.
constexpr int kStripLanes = 64;
constexpr int kMostMembers = 32;

// The depths of a GPU's strips, likewise.
constexpr int kDeepestStrip = 64;
constexpr int shallower_strip(int depth) { return depth - (depth > 32 ? 16 : depth > 16 ? 8 : 4); }

struct Strip {
  i64 offset;  // of its scores
  u64 starts;  // the lanes at which a model starts
  i32 depth;   // 0 for a model too long for the first filter
  i32 first_member;
  i32 members;
};

struct Member {
  i32 model;
  i32 first_lane;
  i32 lanes;
};

// The strips that one dispatch of a bin meets. Its results are a Verdict for each member.
struct Part {
  i32 first_strip;
  i32 strips;
  i32 first_member;
  i32 members;
};

struct Target {
  const u8* letters;
  int length;

  int operator[](int position) const { return letters[position - 1] & 31; }  // from 1
  // For a GPU to load a row ahead. The last is repeated.
  int after(int position) const { return (*this)[position < length ? position + 1 : length]; }
};

// The start of a block of tables. The Profiles follow.
struct Tables {
  i64 strips, members, parts;  // offsets
  u64 seed;
  i64 uses_bias;

  template <class T>
  const T* at(i64 offset) const {
    return reinterpret_cast<const T*>(reinterpret_cast<const u8*>(this) + offset);
  }
  const Profile& profile(int model) const { return at<Profile>(sizeof(Tables))[model]; }
};

// The last filter that a pair passed.
enum Verdict : u8 { kPassedNone, kPassedMsv, kPassedBias, kPassedViterbi, kPassedForward };

// The start of a GPU's workspace for the filters. The Candidates follow.
struct Queue {
  static constexpr i64 kBytes = 128;
  static constexpr i64 bytes_for(i64 pairs) { return kBytes + 8 * pairs; }

  u32 screened, queued, judged;
};

struct Candidate {
  u32 item;
  u16 column;
  u16 best;
};

// The tags of a pair or a region.
enum Tag { kModelTag, kTargetLengthTag, kSegmentsTag };

struct Region {
  i32 first, last;
  i32 segments;  // the most that a sampled path may have; 0 if it is one envelope
};

// A pair's result. Its Regions follow.
struct Parse {
  i32 passed;
  i32 regions;
  f32 forward;
  f32 expected;
};

// A column of an alignment: the state times 16, plus the posterior in tenths.
enum State : u8 { kMatch, kInsert, kDelete, kBegin };

struct Segment {
  i32 first, last, first_node, last_node;  // `last` is 0 if there is none
};

// An envelope's result. Its alignment's columns follow, last first.
struct Envelope {
  f32 score;
  f32 accuracy;
  Segment aligned;
  i32 columns;
  f32 null2[kSymbols];
};

// A sampled region's result is each position's null2 odds, then each path's Segments.
constexpr int kPaths = 200;

// One row's special states, which like its cells are to be multiplied by 2^exponent.
template <class Real>
struct FlanksOf {
  Real n, j, b, c, e;
  i32 exponent;

  FlanksOf<f32> rounded() const {
    return {static_cast<f32>(n), static_cast<f32>(j), static_cast<f32>(b),
            static_cast<f32>(c), static_cast<f32>(e), exponent};
  }
};
using Flanks = FlanksOf<f32>;

// What posterior decoding keeps of a row, in two forms.
struct Decoded {
  f32 begins_next, ends, inside;
};
struct Flanking {
  f32 before, after, best_before;
};

// Where an item's arrays lie in its workspace, in bytes. One row's cells come first.
struct Workspace {
  static constexpr int kNodeOdds = 28;  // kSymbols, in whole vectors

  Workspace(const Profile& profile, i64 length, bool keeps_matrix, bool samples)
      : matrix{3 * i64{sizeof(f32)} * kLanes * profile.depth},
        tallies{matrix + (keeps_matrix ? matrix * (length + 1) : 0)},
        node_odds{tallies + (samples ? i64{sizeof(f32)} * kLanes * (length + 1) : 0)},
        flanks{node_odds + (samples ? i64{sizeof(f32)} * kNodeOdds * profile.nodes : 0)},
        decoded{flanks + i64{sizeof(Flanks)} * (length + 1)},
        size{decoded + i64{sizeof(Decoded)} * (length + 1)} {}

  i64 matrix, tallies, node_odds, flanks, decoded, size;
};

}  // namespace flowrun::hmm
