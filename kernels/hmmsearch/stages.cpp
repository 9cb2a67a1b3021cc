// Four steps, each behind bins of its own, and the host code between them:
//
//   targets → filters → pairs → Forward and regions → regions → envelopes scored, or paths sampled
//           → the sampled regions' envelopes → scored
#include "kernels/hmmsearch/stages.hpp"

#include <cstring>

#include "kernels/hmmsearch/clusters.hpp"
#include "kernels/hmmsearch/letters.hpp"
#include "kernels/hmmsearch/steps.hpp"
#include "runtime/base/parallel.hpp"
#include "runtime/base/text.hpp"
#include "runtime/plan/ragged.hpp"

namespace flowrun::hmm {
namespace {

// A collector whose results are the items of the next step's bins.
class Stage : public Collector {
 public:
  struct Links {
    std::shared_ptr<const SearchStep> step;
    std::shared_ptr<Bins> next;  // none for the last
    std::shared_ptr<const TableBlock> filters, odds;
    std::shared_ptr<Findings> findings;
    int first_model;  // of this sweep, whose tables number theirs from 0
  };

  explicit Stage(Links links) : Collector{links.step->bins}, links_{std::move(links)} {}

  void end(Store&) override {
    if (links_.next) links_.next->flush();
  }

 protected:
  virtual Rest take(const BinResults& results) = 0;
  const Search& search() const { return *links_.findings->search; }

  Links links_;

 private:
  Rest collect(const BinResults& results) final {
    if (results.data != nullptr) return take(results);
    const Memory own = links_.step->run_on_host(results.bin, results.part);
    return take({results.bin, results.part, own.get()});
  }
};

// Makes a Record for each pair that passed the filters, with the model in its tags.
class FilterStage final : public Stage {
 public:
  using Stage::Stage;

 private:
  // The survivors' text is copied, so that they don't hold on to all that was parsed with them.
  Rest take(const BinResults& results) override {
    const Part& part = links_.filters->parts()[results.part];
    if (results.part == 0 && links_.first_model == 0) count_sequences(results);
    const bool scans = search().scans();
    std::vector<Verdicts> counts(scans ? results.bin.size() : part.members);  // for each query
    std::vector<std::pair<size_t, int>> survivors;                            // items and models
    int64_t bytes = 0;
    for (size_t k = 0; k < results.bin.size(); ++k) {
      const auto& record = results.item<Record>(k);
      const auto* verdicts = results.result<Verdict>(k);
      for (int column = 0; column < part.members; ++column) {
        if (verdicts[column] == kPassedNone) continue;
        ++counts[scans ? k : column][verdicts[column]];
        if (verdicts[column] != kPassedViterbi) continue;
        if (survivors.empty() || survivors.back().first != k)
          bytes += std::ssize(record.title) + std::ssize(record.bytes);
        survivors.emplace_back(k, links_.filters->model_of(part, column));
      }
    }
    for (int k = 0; k < std::ssize(counts); ++k) {
      links_.findings->count(scans ? results.bin.entry(k).number
                                   : links_.first_model + links_.filters->model_of(part, k),
                             counts[k]);
    }

    bytes += std::ssize(survivors) * int64_t{sizeof(Record)};
    const Memory memory = links_.next->space().allocate(bytes);
    const std::span pairs{reinterpret_cast<Record*>(memory.get()), survivors.size()};
    u8* text = memory.get() + pairs.size_bytes();
    const auto keep = [&](const void* from, size_t size) {
      return static_cast<u8*>(std::memcpy(std::exchange(text, text + size), from, size));
    };
    for (size_t k = 0; k < pairs.size(); ++k) {
      const auto [item, model] = survivors[k];
      const bool is_new = k == 0 || survivors[k - 1].first != item;
      Record& pair = *new (&pairs[k]) Record{is_new ? results.item<Record>(item) : pairs[k - 1]};
      if (is_new) {
        pair.number = results.bin.entry(item).number;
        pair.bytes = {keep(pair.bytes.data(), pair.bytes.size()), pair.bytes.size()};
        pair.title = {reinterpret_cast<char*>(keep(pair.title.data(), pair.title.size())),
                      pair.title.size()};
      }
      describe(pair, model);
    }
    // Neighbours in a bin then read the same tables, which stay in the cache.
    std::ranges::stable_sort(pairs, {}, [](const Record& pair) { return pair.tags[kModelTag]; });
    return [next = links_.next, lot = links_.next->lot_of(pairs, memory, bytes)](Store&) {
      next->add(lot);
    };
  }

  void count_sequences(const BinResults& results) const {
    Findings& findings = *links_.findings;
    int64_t residues = 0;
    for (size_t k = 0; k < results.bin.size(); ++k) {
      const BatchEntry& entry = results.bin.entry(k);
      residues += entry.size;
      if (search().scans())
        findings.name_query(entry.number, results.item<Record>(k).title, entry.size);
    }
    findings.sequences += std::ssize(results.bin);
    findings.residues += residues;
  }

  void describe(Record& pair, int model) const {
    const Profile& profile = links_.odds->shape(model);
    const int64_t length = std::ssize(pair.bytes);
    pair.cost = length * profile.depth * kLanes;
    pair.work = Workspace{profile, length, false, false}.size;
    // A region takes at least two positions.
    pair.result = int64_t{sizeof(Parse)} + length / 2 * int64_t{sizeof(Region)};
    pair.tags[kModelTag] = model;
  }
};

// A hit whose regions are being resolved.
struct OpenHit {
  Hit hit;
  std::vector<ResolvedRegion> regions;
  std::atomic<int64_t> pieces_left;
};

// A region, or an envelope that was found in one.
struct Piece : BinItem {
  std::shared_ptr<OpenHit> of;
  ResolvedRegion* region;
  Domain* domain;  // none if paths are to be sampled
  int before;      // positions of the target
};

using Pieces = std::vector<Piece>;

// Stages that make Pieces.
class PieceStage : public Stage {
 public:
  using Stage::Stage;

 protected:
  Piece piece_of(ConstBytes letters, std::array<i32, 3> tags, const std::shared_ptr<OpenHit>& of,
                 ResolvedRegion& region, Domain* domain, int before) const {
    const Profile& profile = links_.odds->shape(tags[kModelTag]);
    const int64_t length = std::ssize(letters);
    const int64_t result =
        domain != nullptr ? int64_t{sizeof(Envelope)} + round_up(length + profile.nodes, 4)
                          : 4 * length + int64_t{sizeof(Segment)} * kPaths * tags[kSegmentsTag];
    if (domain != nullptr) {
      domain->first = before + 1;
      domain->last = before + static_cast<int>(length);
    }
    return {{letters, 0, length * profile.depth * kLanes,
             Workspace{profile, length, true, domain == nullptr}.size, result, tags},
            of,
            &region,
            domain,
            before};
  }

  // Adds the pieces to the next bins, when it is called.
  Rest passing_on(Pieces pieces) const {
    if (pieces.empty()) return [](Store&) {};
    size_t held = pieces.size() * (sizeof(Piece) + sizeof(OpenHit) + sizeof(Domain));
    for (const Piece& piece : pieces) held += piece.bytes.size() + piece.of->hit.title.size();
    const auto kept = std::make_shared<Pieces>(std::move(pieces));
    auto lot = links_.next->lot_of(*kept, kept, static_cast<int64_t>(held));
    return [next = links_.next, lot = std::move(lot)](Store&) { next->add(lot); };
  }
};

class RegionStage final : public PieceStage {
 public:
  using PieceStage::PieceStage;

 private:
  Rest take(const BinResults& results) override {
    Pieces pieces;
    for (size_t k = 0; k < results.bin.size(); ++k) {
      const auto& pair = results.item<Record>(k);
      const Parse& parse = *results.result<Parse>(k);
      if (parse.passed == 0) continue;
      const int model = links_.first_model + pair.tags[kModelTag];
      Verdicts one{};
      one[kPassedForward] = 1;
      links_.findings->count(search().scans() ? pair.number : model, one);
      const auto length = static_cast<int>(pair.bytes.size());
      const std::string_view title = search().scans() ? "" : pair.title;  // a query's is known
      const auto open =
          std::make_shared<OpenHit>(Hit{model, pair.number, length, std::string{title}, parse},
                                    std::vector<ResolvedRegion>(parse.regions), parse.regions);
      for (int r = 0; r < parse.regions; ++r) {
        const auto [first, last, segments] = reinterpret_cast<const Region*>(&parse + 1)[r];
        ResolvedRegion& region = open->regions[r];
        region.sampled = segments > 0;
        region.letters.assign(pair.bytes.begin() + first - 1, pair.bytes.begin() + last);
        pieces.push_back(piece_of(region.letters, {pair.tags[kModelTag], length, segments}, open,
                                  region, region.sampled ? nullptr : &region.domains.emplace_back(),
                                  first - 1));
      }
    }
    return passing_on(std::move(pieces));
  }
};

class DomainStage final : public PieceStage {
 public:
  using PieceStage::PieceStage;

 private:
  Rest take(const BinResults& results) override {
    // The bin's place on the GPU is idle meanwhile.
    constexpr int64_t kAtOnce = 64;
    std::vector<Pieces> found(results.bin.size() / kAtOnce + 1);
    in_parallel(std::ssize(results.bin), kAtOnce, [&](Range part) {
      for (int64_t k = part.begin; k < part.end; ++k) {
        const auto& piece = results.item<Piece>(k);
        piece.domain != nullptr ? take_envelope(piece, *results.result<Envelope>(k))
                                : take_samples(piece, results.result<f32>(k), found[k / kAtOnce]);
        if (--piece.of->pieces_left == 0) close(*piece.of);
      }
    });
    Pieces envelopes;
    for (const Pieces& some : found) envelopes.insert(envelopes.end(), some.begin(), some.end());
    return passing_on(std::move(envelopes));
  }

  void close(OpenHit& open) const {
    Hit hit = std::move(open.hit);
    hit.complete(open.regions, search().models->head(hit.model).forward, search().uses_null2);
    links_.findings->add(hit);
  }

  void take_envelope(const Piece& piece, const Envelope& envelope) const {
    Domain& domain = *piece.domain;
    domain.envelope_score = envelope.score;
    domain.accuracy = envelope.accuracy;
    domain.aligned = envelope.aligned;
    domain.aligned.first += piece.before;
    domain.aligned.last += piece.before;
    if (search().keeps_alignments) {
      const std::span columns(reinterpret_cast<const u8*>(&envelope + 1), envelope.columns);
      domain.columns.assign(columns.rbegin(), columns.rend());
      domain.letters.assign(piece.bytes.begin() + envelope.aligned.first - 1,
                            piece.bytes.begin() + envelope.aligned.last);
    }
    if (piece.region->sampled) return;
    BySymbol scores;
    for (int symbol = 0; symbol < kSymbols; ++symbol)
      scores[symbol] = log_of(null2_odds(envelope.null2, 1, symbol));
    for (const u8 letter : piece.bytes) domain.correction += scores[letter & 31];
    piece.region->correction = domain.correction;
  }

  void take_samples(const Piece& piece, const f32* null2, Pieces& envelopes) const {
    std::vector<double> sums{0};
    for (const f32 odds : std::span{null2, piece.bytes.size()})
      sums.push_back(sums.back() + log_of(odds));
    const std::vector<Segment> found = cluster(
        reinterpret_cast<const Segment*>(null2 + piece.bytes.size()), piece.tags[kSegmentsTag]);
    ResolvedRegion& region = *piece.region;
    region.correction = static_cast<f32>(sums.back());
    region.domains.resize(found.size());
    piece.of->pieces_left += std::ssize(found);
    for (size_t k = 0; k < found.size(); ++k) {
      const int skipped = found[k].first - 1;
      region.domains[k].correction = static_cast<f32>(sums[found[k].last] - sums[skipped]);
      envelopes.push_back(piece_of(piece.bytes.subspan(skipped, found[k].last - skipped),
                                   {piece.tags[kModelTag], piece.tags[kTargetLengthTag], 0},
                                   piece.of, region, &region.domains[k], piece.before + skipped));
    }
  }

  // Rounding can take odds that are near zero below it.
  static f32 log_of(f32 odds) { return std::log(std::max(odds, 1e-9F)); }
};

RecordUse use_of_targets(const Settings& settings, int64_t columns) {
  constexpr int64_t kCopies = 4;  // of a target, on its way from the text to the filters' survivors
  const auto describe = [columns](Record& record) {
    record.cost = std::ssize(record.bytes);
    record.result = columns;
  };
  const auto refuse = [](std::string_view name, int64_t length) {
    throw InputError{fmt::format(
        "the target '{}' has {} residues, and must lie in memory; set host_memory to at least {}",
        name, length, size_setting_text(kCopies * length))};
  };
  return {kNonResidues, kNonResiduesAsKept, describe,
          std::max<int64_t>(kLongestProtein, settings.host_cap() / kCopies), refuse};
}

}  // namespace

Stream add_stages(const Node& node, const std::shared_ptr<Findings>& findings, Range models) {
  const std::shared_ptr<const Library>& library = findings->search->models;
  const auto first = static_cast<int>(models.begin);
  ModelBatch batch{
      {}, [library, first](int k) { return library->load(first + k); }, findings->search->kernels};
  for (int k = first; k < models.end; ++k) batch.nodes.push_back(library->head(k).nodes);

  Builder& graph = node.graph;
  const Place place = graph.site().place;
  const Grain grain = graph.site().grain;
  const auto filters = std::make_shared<TableBlock>(batch, TableBlock::Kind::filters, place);
  const auto odds = std::make_shared<TableBlock>(batch, TableBlock::Kind::odds, place);
  graph.reserve_host(filters->bytes() + odds->bytes());
  const int64_t columns = std::ranges::max(filters->parts(), {}, &Part::members).members;

  // A frame's results have room for targets of a usual length.
  Bins::Options of_targets = bin_options(node.args, grain, grain.preferred);
  of_targets.room.result = round_up(of_targets.room.frame / 256 * columns, 256);
  of_targets.parts = std::ssize(filters->parts());
  const auto filter = std::make_shared<SearchStep>(grain, Task::filter, filters, of_targets);
  const auto later_step = [&](Task task, int64_t results_per_byte, int64_t work_per_byte) {
    Bins::Options options = bin_options(node.args, grain, grain.preferred / 4);
    options.room.result = results_per_byte * options.room.frame;
    options.room.work = std::min(work_per_byte * options.room.frame, 4 * grain.most);
    return std::make_shared<SearchStep>(grain, task, odds, options);
  };
  const auto regions = later_step(Task::find_regions, 4, 48);
  const auto domains = later_step(Task::resolve, 4, 512);
  const auto envelopes = later_step(Task::resolve, 1, 512);
  envelopes->chunking = OnePerChunk{3};  // they are few

  // For `auto`: a cell costs the CPU about half an addition, the later stages included. A GPU
  // starts only once, so it is worth as much to each sweep as to them all.
  const auto nodes = static_cast<double>(library->nodes());
  filter->hints.cost = 0.5 * nodes * static_cast<double>(of_targets.room.frame) /
                       static_cast<double>(of_targets.parts * of_targets.room.result);

  const RecordUse use = use_of_targets(node.job.settings, columns);
  const auto links = [&](const std::shared_ptr<SearchStep>& step, std::shared_ptr<Bins> next) {
    return Stage::Links{step, std::move(next), filters, odds, findings, first};
  };
  const Stream& in = node.in();
  Stream out = SearchStep::add(graph, in, in.ragged->parser(use, filter->bins), filter,
                               graph.lengths().guess(in.length));
  out = SearchStep::add(graph, out, std::make_shared<FilterStage>(links(filter, regions->bins)),
                        regions);
  out = SearchStep::add(graph, out, std::make_shared<RegionStage>(links(regions, domains->bins)),
                        domains);
  out = SearchStep::add(graph, out, std::make_shared<DomainStage>(links(domains, envelopes->bins)),
                        envelopes);
  return graph.through_host(out, std::make_shared<DomainStage>(links(envelopes, nullptr)),
                            std::make_shared<Store>(), DType::uint8, {}, 0);
}

}  // namespace flowrun::hmm
