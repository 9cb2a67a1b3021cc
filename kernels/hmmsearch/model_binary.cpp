// HMMER 3's binary profiles, as `hmmconvert -b` writes them and `hmmpress` does in its .h3m file.
// They have no published description, so this follows what those programs are seen to write.
#include <fmt/core.h>

#include <algorithm>
#include <cstring>
#include <flowrun/errors.hpp>

#include "kernels/hmmsearch/model_file.hpp"

namespace flowrun::hmm {
namespace {

// The first byte of a model in each of the formats 3/a to 3/f, and the next three.
constexpr std::string_view kVersions = "\xb6\xb7\xb8\xb9\xb0\xba";
constexpr std::string_view kMagic = "\xed\xed\xe8";
constexpr i32 kAmino = 3;

// Which parts a model has.
enum Has : u32 {
  kDescription = 1U << 1,
  kReference = 1U << 2,
  kStructure = 1U << 3,
  kStatistics = 1U << 7,
  kMap = 1U << 8,
  kAccession = 1U << 9,
  kFirstCutoff = 1U << 10,  // the others follow it
  kComposition = 1U << 14,
  kConsensus = 1U << 16,
  kMask = 1U << 17,
};

// Where the parts of a model lie. Those beyond the end of the bytes are empty.
class Parts {
 public:
  explicit Parts(std::string_view bytes) : bytes_{bytes} {
    const size_t version = kVersions.find(take(4).substr(0, 1));
    flags = number<u32>();
    nodes = number<i32>();
    alphabet = number<i32>();
    if (!is_plausible()) return;
    const auto count = static_cast<size_t>(nodes);
    matches = take(count * sizeof(Emissions));
    take((count + 1) * sizeof(Emissions));  // inserts
    transitions = take((count + 1) * sizeof(NodeTransitions));
    name = text();
    accession = has(kAccession) ? text() : "";
    description = has(kDescription) ? text() : "";
    reference = letters(kReference);
    letters(kMask);
    consensus = letters(kConsensus);
    structure = letters(kStructure);
    text();                      // the commands that made it
    take(version < 2 ? 8 : 12);  // the numbers of sequences, and later a length
    text();                      // its date
    take(has(kMap) ? 4 * (count + 1) : 0);
    take(4);  // a checksum
    statistics = take(version == 0 ? 12 : 24);
    cutoffs = take(kCutoffTags.size() * sizeof(Cutoff));
    composition = take(has(kComposition) ? sizeof(Emissions) : 0);
  }

  bool has(u32 part) const { return (flags & part) != 0; }
  bool is_whole() const { return end <= bytes_.size(); }
  bool is_plausible() const {
    return is_binary_profile(bytes_) && alphabet == kAmino && nodes >= 1 && nodes <= kMostNodes;
  }

  size_t end = 0;
  u32 flags = 0;
  i32 nodes = 0, alphabet = 0;
  std::string_view matches, transitions, name, accession, description, reference, consensus,
      structure, statistics, cutoffs, composition;

 private:
  std::string_view take(size_t size) {
    end += size;
    return is_whole() ? bytes_.substr(end - size, size) : "";
  }

  template <class T>
  T number() {
    T value{};
    take(sizeof value).copy(reinterpret_cast<char*>(&value), sizeof value);
    return value;
  }

  std::string_view text() {
    const std::string_view terminated = take(number<u32>());
    return terminated.substr(0, terminated.find('\0'));
  }

  // One for each node, between a blank and a zero.
  std::string_view letters(Has part) {
    const std::string_view framed = take(has(part) ? nodes + 2 : 0);
    return framed.empty() ? framed : framed.substr(1, nodes);
  }

  std::string_view bytes_;
};

template <class T>
std::vector<T> array_of(std::string_view bytes) {
  std::vector<T> all(bytes.size() / sizeof(T));
  bytes.copy(reinterpret_cast<char*>(all.data()), bytes.size());
  return all;
}

bool are_probabilities(std::span<const f32> all) {
  return std::ranges::all_of(all, [](f32 p) { return p >= 0 && p <= 1.001F; });
}

// Returns whether they are of use.
bool read_statistics(Model& model, const std::vector<f32>& listed) {
  const bool is_oldest = listed.size() == 3;
  model.msv = is_oldest ? Statistics{listed[1], listed[0]} : Statistics{listed[0], listed[1]};
  model.viterbi = is_oldest ? model.msv : Statistics{listed[2], listed[3]};
  model.forward = is_oldest ? Statistics{listed[2], listed[0]} : Statistics{listed[4], listed[5]};
  return std::ranges::all_of(listed, [](f32 value) { return std::isfinite(value); }) &&
         std::min({model.msv.slope, model.viterbi.slope, model.forward.slope}) > 0;
}

std::vector<Model> parse(std::string_view bytes, const std::string& file, int64_t /*lines*/) {
  const Parts parts{bytes};
  const auto fail = [&](const char* problem) {
    const std::string which = parts.name.empty() ? "" : fmt::format("model '{}': ", parts.name);
    throw JobError{{file}, which + problem};
  };
  if (!is_binary_profile(bytes)) fail("it is damaged: a binary model doesn't start as one");
  if (!parts.is_whole()) fail("it is truncated: the file ends within a model");
  if (parts.alphabet != kAmino) fail("only protein (amino) models are searched");
  if (!parts.is_plausible() || parts.name.empty())
    fail("it is damaged: a model has no name, or an impossible length");

  std::vector<Model> one(1);
  Model& model = one[0];
  model.name = parts.name;
  model.accession = parts.accession;
  model.description = parts.description;
  model.nodes = parts.nodes;
  if (!parts.has(kStatistics) || !read_statistics(model, array_of<f32>(parts.statistics)))
    fail("it has no statistics to take E-values from");
  for (size_t k = 0; const Cutoff& cutoff : array_of<Cutoff>(parts.cutoffs)) {
    if (parts.has(kFirstCutoff << k)) model.cutoffs[k] = cutoff;
    ++k;
  }
  if (parts.has(kComposition)) model.composition = array_of<Emissions>(parts.composition)[0];
  model.matches = array_of<Emissions>(parts.matches);
  model.transitions = array_of<NodeTransitions>(parts.transitions);
  if (!are_probabilities(model.composition) ||
      !std::ranges::all_of(model.matches, are_probabilities) ||
      !std::ranges::all_of(model.transitions, are_probabilities))
    fail("it is damaged: a probability isn't from 0 to 1");
  for (NodeTransitions& listed : model.transitions) listed = transitions_from(listed);
  model.reference = parts.reference;
  model.structure = parts.structure;
  model.consensus = parts.consensus;
  if (model.consensus.empty())
    std::ranges::transform(model.matches, std::back_inserter(model.consensus), consensus_of);
  return one;
}

}  // namespace

bool is_binary_profile(std::string_view start) {
  return start.size() >= 4 && kVersions.find(start[0]) != kVersions.npos &&
         start.substr(1, 3) == kMagic;
}

ModelSyntax binary_profiles() {
  const auto first_piece = [](std::string_view bytes) {
    const Parts parts{bytes};
    return parts.is_whole() ? parts.end : 0;
  };
  return {first_piece, parse, false};
}

}  // namespace flowrun::hmm
