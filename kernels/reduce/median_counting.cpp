// Radix selection. In each pass a step counts the next digit of the keys that are still candidates,
// and the host adds the counts up and picks the digit that holds the middle. A slot is a column, or
// a column under one label.
#include <cstring>
#include <numeric>

#include "embedded/digits.hpp"
#include "kernels/reduce/median_parts.hpp"
#include "runtime/base/parallel.hpp"

namespace flowrun {
namespace {

struct Pass {
  Digits digits;
  DType dtype;
  int64_t columns;
  int64_t slots;
  int64_t piece_rows;
  Quantile quantile;

  int64_t piece_words() const { return times(slots, digits.words()); }
};

class CountStep final : public Step {
 public:
  CountStep(Builder& graph, const Pass& pass, const Stream& in, const Stream* labels,
            const Stream* searches)
      : pass_{pass}, piece_{pass.piece_rows * pass.columns} {
    granule = pass.piece_words();
    hints.cost = 80 * static_cast<double>(piece_) / static_cast<double>(granule);
    const auto add = [&](const Stream& from, Reach reach) {
      inputs.push_back(graph.input(from, reach));
      return inputs.size() - 1;
    };
    add(in, Reach::blocks(granule, piece_));
    if (labels != nullptr) labels_ = add(*labels, Reach::blocks(granule, pass.piece_rows));
    if (searches != nullptr) searches_ = add(*searches, Reach::whole(searches->frame_size()));
  }

  Kernel cpu_kernel(int64_t) const override {
    return [this](const Launch& launch) {
      for (int64_t piece = launch.out.begin / granule; piece < launch.out.end / granule; ++piece)
        visit_order(pass_.dtype, [&](auto order) { count(order, launch, piece); });
    };
  }

  std::string cuda_source() const override {
    const auto [bits, shift, first] = pass_.digits;
    return order_source(pass_.dtype) +
           fmt::format(
               "constexpr Digits kDigits{{{}, {}, {}}};\nconstexpr i64 kColumns = {}, kSlots = {}, "
               "kPiece = {}, kTallyWords = {};\nconstexpr int kInputs = {}, kLabels = {}, "
               "kSearches = {};\n",
               bits, shift, first, pass_.columns, pass_.slots, piece_, pass_.digits.words(),
               inputs.size(), labels_, searches_) +
           embedded::digits;
  }

  Kernel cuda_kernel(const Module& module, int64_t) const override {
    return
        [clear = module.function("clear"), count = module.function("count")](const Launch& launch) {
          clear(launch, launch.out.end - launch.out.begin);
          count(launch, launch.in[0].end - launch.in[0].begin);
        };
  }

 private:
  template <class Word>
  void count(Order<Word> order, const Launch& launch, int64_t piece) const {
    const Digits digits = pass_.digits;
    const int64_t columns = pass_.columns;
    u32* __restrict tallies = launch.out.at<u32>(piece * granule);
    const auto* searches = reinterpret_cast<const Search*>(launch.in[searches_].data);
    std::fill_n(tallies, granule, 0);
    for (int64_t slot = 0; searches_ > 0 && slot < pass_.slots; ++slot)
      std::memcpy(tallies + slot * digits.words(), searches + slot, sizeof(Search));
    const int64_t rows = std::min(piece_, launch.in[0].end - piece * piece_) / columns;
    const Word* __restrict words = launch.in[0].at<Word>(piece * piece_);
    const i32* labels =
        labels_ > 0 ? launch.in[labels_].at<i32>(piece * pass_.piece_rows) : nullptr;
    for (int64_t row = 0; row < rows; ++row, words += columns) {
      const int64_t first = labels != nullptr ? labels[row] * columns : 0;
      for (int64_t column = 0; column < columns && first >= 0; ++column) {
        const int64_t slot = first + column;
        if (const int counter = digits.counter(order, words[column], searches[slot].prefixes))
          ++tallies[slot * digits.words() + counter];
      }
    }
  }

  Pass pass_;
  int64_t piece_;
  size_t labels_ = 0;
  size_t searches_ = 0;
};

// Gives each slot's search with one more digit or, after the last, its middles.
class DigitPicker final : public SerialHostStage {
 public:
  explicit DigitPicker(const Pass& pass) : pass_{pass}, digits_{pass.digits} {}

  bool can_resume() const override { return true; }
  void archive(Archive& archive) override { archive(totals_, searches_); }
  bool rewind() override { return totals_.empty() && searches_.empty(); }

  void put(ConstBytes from, Store&) override {
    const auto* words = reinterpret_cast<const u32*>(from.data());
    totals_.resize(pass_.piece_words());
    searches_.reserve(pass_.slots);
    for (int64_t slot = std::ssize(searches_); slot < pass_.slots; ++slot)
      std::memcpy(&searches_.emplace_back(), words + slot * digits_.words(), sizeof(Search));
    const int64_t size = pass_.piece_words();
    const auto count = static_cast<int64_t>(from.size() / sizeof(u32));
    in_parallel(size, 1 << 15, [&](Range part) {
      for (int64_t at = 0; at < count; at += size) {
        for (int64_t k = part.begin; k < part.end; ++k) totals_[k] += words[at + k];
      }
    });
  }

  void end(Store& to) override {
    const bool is_empty = totals_.empty();
    std::vector<Search> searches = std::exchange(searches_, {});
    searches.resize(pass_.slots, {{}, {-1, -1}});
    for (int64_t slot = 0; slot < pass_.slots && !is_empty; ++slot)
      advance(searches[slot], &totals_[slot * digits_.words()]);
    totals_ = std::vector<i64>{};
    if (digits_.shift > 0) return to.append(bytes_of_all(searches));
    visit_order(pass_.dtype, [&]<class Word>(Order<Word> order) {
      std::vector<Word> middles;
      for (const Search& search : searches) {
        for (const u64 key : search.prefixes) middles.push_back(order.word(static_cast<Word>(key)));
        middles.push_back(search.ranks[0] < 0 ? Order<Word>::kTop / 2 : 0);
      }
      to.append(bytes_of_all(middles));
    });
  }

 private:
  template <class T>
  static ConstBytes bytes_of_all(const std::vector<T>& values) {
    return {reinterpret_cast<const u8*>(values.data()), values.size() * sizeof(T)};
  }

  void advance(Search& search, const i64* tally) const {
    if (digits_.first) {
      const i64 numbers =
          std::accumulate(tally + digits_.counts(0), tally + digits_.counts(1), i64{});
      const bool is_nan = numbers == 0 || (tally[digits_.nans()] > 0 && !pass_.quantile.skips_nan);
      search = {{}, {is_nan ? -1 : pass_.quantile.low(numbers), pass_.quantile.high(numbers)}};
    }
    if (search.ranks[0] < 0) return;
    const bool shared = search.prefixes[0] == search.prefixes[1];
    for (const int which : {0, 1}) {
      const i64* counts = tally + digits_.counts(shared ? 0 : which);
      u64 digit = 0;
      for (; search.ranks[which] >= counts[digit]; ++digit) {
        if (digit + 1 == u64{1} << digits_.bits) throw IoError{"an input changed during the job"};
        search.ranks[which] -= counts[digit];
      }
      search.prefixes[which] = search.prefixes[which] << digits_.bits | digit;
    }
  }

  Pass pass_;
  Digits digits_;
  std::vector<i64> totals_;
  std::vector<Search> searches_;
};

}  // namespace

// Each needs a table, and a GPU's cache holds more of those than a core's.
bool counts_quickly(const Builder& graph, const Stream& in, int64_t slots) {
  const bool has_room = graph.site().place == Place::cuda && graph.site().grain.most >= 1 << 23;
  return slots <= (has_room && !graph.is_on_disk(in) ? 2048 : 512);
}

Stream middles_by_counting(Builder& graph, const Stream& stream, const Grouping& grouping,
                           Quantile quantile) {
  const int64_t columns = grouping.columns;
  const int64_t slots = times(columns, grouping.groups);
  const bool is_roomy = slots == 1 && graph.site().grain.most >= 1 << 21;
  const int most_bits = is_roomy                               ? 16
                        : slots <= 8                           ? 11
                        : counts_quickly(graph, stream, slots) ? 8
                                                               : 4;
  // Tallies cross the bus, and the host adds them up.
  const int64_t values_per_word = graph.site().place == Place::cuda ? 32 : 8;
  const Stream in = graph.materialize(stream);
  const Stream* labels = grouping.labels ? &*grouping.labels : nullptr;
  std::optional<Stream> found;
  for (int left = info(in.dtype()).bits; left > 0;) {
    const int bits = std::min(left, most_bits);
    Pass pass{{bits, left -= bits, !found}, in.dtype(), columns, slots, 1, quantile};
    const int64_t ample =
        std::clamp<int64_t>(values_per_word * pass.piece_words(), 1 << 16, 1 << 26);
    pass.piece_rows = ceil_div(std::min(ample, graph.site().grain.most), columns);
    const int pieces =
        graph.lengths().scaled(in.length, in.frame_size() / columns, pass.piece_rows);
    const Stream tallies =
        graph.step(std::make_shared<CountStep>(graph, pass, in, labels, found ? &*found : nullptr),
                   {DType::uint32, {pass.piece_words()}, pieces});
    if (!found) graph.reserve_host(8 * pass.piece_words() + slots * int64_t{sizeof(Search)});
    const int one = graph.lengths().fixed(1);
    found =
        graph.through_host(tallies, std::make_shared<DigitPicker>(pass),
                           left > 0 ? StreamType{DType::uint64, {slots, sizeof(Search) / 8}, one}
                                    : StreamType{in.dtype(), {slots, 3}, one});
  }
  return *found;
}

}  // namespace flowrun
