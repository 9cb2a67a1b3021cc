// Four steps, each behind bins of its own, and the host code between them:
//
//   targets → filters → pairs → Forward and regions → regions → envelopes scored, or paths sampled
//           → the sampled regions' envelopes → scored
#include "kernels/hmmsearch/stages.hpp"

#include <cstring>

#include "kernels/hmmsearch/clusters.hpp"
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
  };

  explicit Stage(Links links) : Collector{links.step->bins}, links_{std::move(links)} {}

  void end(Store&) override {
    if (links_.next) links_.next->flush();
  }

 protected:
  virtual Rest take(const BinResults& results) = 0;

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
    std::vector<std::array<int64_t, kPassedForward>> counts(part.members);
    std::vector<std::pair<size_t, int>> survivors;  // items and models
    int64_t residues = 0;
    int64_t bytes = 0;
    for (size_t k = 0; k < results.bin.size(); ++k) {
      const auto& record = results.item<Record>(k);
      const auto* verdicts = results.result<Verdict>(k);
      residues += results.bin.entry(k).size;
      for (int column = 0; column < part.members; ++column) {
        if (verdicts[column] == kPassedNone) continue;
        ++counts[column][verdicts[column]];
        if (verdicts[column] != kPassedViterbi) continue;
        if (survivors.empty() || survivors.back().first != k)
          bytes += std::ssize(record.title) + std::ssize(record.bytes);
        survivors.emplace_back(k, links_.filters->model_of(part, column));
      }
    }
    Findings& findings = *links_.findings;
    findings.targets += results.part == 0 ? std::ssize(results.bin) : 0;
    findings.residues += results.part == 0 ? residues : 0;
    for (int column = 0; column < part.members; ++column) {
      auto& passed = findings.models[links_.filters->model_of(part, column)].passed;
      for (int64_t verdict = kPassedViterbi, sum = 0; verdict > kPassedNone; --verdict)
        passed[verdict] += sum += counts[column][verdict];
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

// A region, or an envelope that was found in one.
struct Piece : BinItem {
  ResolvedRegion* region;
  Domain* domain;  // none if paths are to be sampled
  int before;      // positions of the target
};

using Pieces = std::vector<Piece>;

// Stages that make Pieces. The hits that those point into last until the search ends.
class PieceStage : public Stage {
 public:
  using Stage::Stage;

 protected:
  Piece piece_of(ConstBytes letters, std::array<i32, 3> tags, ResolvedRegion& region,
                 Domain* domain, int before) const {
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
            &region,
            domain,
            before};
  }

  // Adds the pieces to the next bins, when it is called.
  Rest passing_on(Pieces pieces) const {
    if (pieces.empty()) return [](Store&) {};
    const auto kept = std::make_shared<Pieces>(std::move(pieces));
    auto lot = links_.next->lot_of(*kept, kept, std::ssize(*kept) * int64_t{sizeof(Piece)});
    return [next = links_.next, lot = std::move(lot)](Store&) { next->add(lot); };
  }
};

class RegionStage final : public PieceStage {
 public:
  using PieceStage::PieceStage;

 private:
  Rest take(const BinResults& results) override {
    Pieces pieces;
    const auto hits = std::make_shared<std::vector<std::pair<int, std::unique_ptr<Hit>>>>();
    for (size_t k = 0; k < results.bin.size(); ++k) {
      const auto& pair = results.item<Record>(k);
      const Parse& parse = *results.result<Parse>(k);
      const int model = pair.tags[kModelTag];
      links_.findings->models[model].passed[kPassedForward] += parse.passed;
      if (parse.regions == 0) continue;
      auto hit = std::make_unique<Hit>(pair.number, std::string{pair.title}, pair.name().size(),
                                       parse, std::vector<ResolvedRegion>(parse.regions));
      hit->letters = lasting_letters(pair, *hit);
      const ConstBytes letters{reinterpret_cast<const u8*>(hit->letters.data()),
                               hit->letters.size()};
      for (int r = 0; r < parse.regions; ++r) {
        const auto [first, last, segments] = reinterpret_cast<const Region*>(&parse + 1)[r];
        ResolvedRegion& region = hit->regions[r];
        region.sampled = segments > 0;
        pieces.push_back(piece_of(letters.subspan(first - 1, last - first + 1),
                                  {model, static_cast<i32>(letters.size()), segments}, region,
                                  region.sampled ? nullptr : &region.domains.emplace_back(),
                                  first - 1));
      }
      hits->emplace_back(model, std::move(hit));
    }
    return [this, hits, pass_on = passing_on(std::move(pieces))](Store& to) {
      for (auto& [model, hit] : *hits)
        links_.findings->models[model].hits.push_back(std::move(hit));
      pass_on(to);
    };
  }

  std::string_view lasting_letters(const Record& pair, Hit& hit) const {
    const size_t size = pair.bytes.size();
    if (size <= kLongestProtein)
      return hit.own_letters.assign(reinterpret_cast<const char*>(pair.bytes.data()), size);
    const std::scoped_lock lock{links_.findings->long_targets_mutex};
    Memory& shared = links_.findings->long_targets[pair.number];
    if (!shared) {
      shared = links_.next->space().allocate(std::ssize(pair.bytes));
      std::memcpy(shared.get(), pair.bytes.data(), size);
    }
    return {reinterpret_cast<const char*>(shared.get()), size};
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
      }
    });
    Pieces envelopes;
    for (const Pieces& some : found) envelopes.insert(envelopes.end(), some.begin(), some.end());
    return passing_on(std::move(envelopes));
  }

  static void take_envelope(const Piece& piece, const Envelope& envelope) {
    Domain& domain = *piece.domain;
    domain.envelope_score = envelope.score;
    domain.accuracy = envelope.accuracy;
    domain.aligned = envelope.aligned;
    domain.aligned.first += piece.before;
    domain.aligned.last += piece.before;
    const std::span columns(reinterpret_cast<const u8*>(&envelope + 1), envelope.columns);
    domain.columns.assign(columns.rbegin(), columns.rend());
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
    for (size_t k = 0; k < found.size(); ++k) {
      const int skipped = found[k].first - 1;
      region.domains[k].correction = static_cast<f32>(sums[found[k].last] - sums[skipped]);
      envelopes.push_back(piece_of(piece.bytes.subspan(skipped, found[k].last - skipped),
                                   {piece.tags[kModelTag], piece.tags[kTargetLengthTag], 0}, region,
                                   &region.domains[k], piece.before + skipped));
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
  return {"*._~", "@```", describe,
          std::max<int64_t>(kLongestProtein, settings.host_cap() / kCopies), refuse};
}

}  // namespace

Stream add_stages(const Node& node, const std::shared_ptr<const Search>& search,
                  const std::shared_ptr<Findings>& findings) {
  Builder& graph = node.graph;
  const Place place = graph.site().place;
  const Grain grain = graph.site().grain;
  const auto filters = std::make_shared<TableBlock>(search, TableBlock::Kind::filters, place);
  const auto odds = std::make_shared<TableBlock>(search, TableBlock::Kind::odds, place);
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

  // For `auto`: a cell costs the CPU about half an addition, the later stages included.
  double nodes = 0;
  for (const Model& model : *search->models) nodes += model.nodes;
  filter->hints.cost = 0.5 * nodes * static_cast<double>(of_targets.room.frame) /
                       static_cast<double>(of_targets.parts * of_targets.room.result);

  const RecordUse use = use_of_targets(node.job.settings, columns);
  const auto links = [&](const std::shared_ptr<SearchStep>& step, std::shared_ptr<Bins> next) {
    return Stage::Links{step, std::move(next), filters, odds, findings};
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
