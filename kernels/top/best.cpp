#include "kernels/top/best.hpp"

#include <mutex>
#include <ranges>

#include "embedded/heap.hpp"
#include "runtime/store/parallel_host_stage.hpp"

namespace flowrun::top {
namespace {

class PiecesStep final : public Step {
 public:
  PiecesStep(Builder& graph, const Stream& in, const Search& search, int64_t rows, bool whole)
      : search_{search}, rows_{rows}, origin_step_{whole ? 0 : rows} {
    granule = times(2 * search.count, search.columns);
    inputs = {graph.input(in, Reach::blocks(granule, times(rows, search.columns)))};
    hints.cost = 40 + 3 * static_cast<double>(rows) / static_cast<double>(search.count);
  }

  Kernel cpu_kernel(int64_t) const override {
    return [this](const Launch& launch) {
      search_.with_word([&]<class Word>(Word) { search_pieces<Word>(launch); });
    };
  }

  std::string cuda_source() const override {
    return embedded::heap + fmt::format(R"(
FLOWRUN_KERNEL(best, 1) {{
  using Word = u{};
  constexpr Coding kCoding{{{}UL, {}UL}};
  constexpr i64 kColumns = {}, kCount = {}, kRows = {}, kOriginStep = {};
  constexpr i64 kGranule = 2 * kCount * kColumns;
  const i64 items = (call.out.end - call.out.begin) / kGranule * kColumns;
  for (i64 item = thread_number(); item < items; item += thread_count()) {{
    const i64 piece = call.out.begin / kGranule + item / kColumns, column = item % kColumns;
    auto* entries = reinterpret_cast<top::Entry*>(call.out.at<u64>(piece * kGranule)) + column;
    const top::Heap<Word> heap{{kCoding, entries, kColumns, kCount}};
    heap.find_in(call.in[0].at<Word>(piece * kRows * kColumns + column),
                 scalar::min(kRows, call.in[0].end / kColumns - piece * kRows), piece * kOriginStep);
  }}
}}
)",
                                        info(search_.dtype).bits, search_.coding.flip,
                                        search_.coding.infinity, search_.columns, search_.count,
                                        rows_, origin_step_);
  }

  Kernel cuda_kernel(const Module& module, int64_t) const override {
    return [this, best = module.function("best")](const Launch& launch) {
      best(launch, (launch.out.end - launch.out.begin) / granule * search_.columns);
    };
  }

 private:
  template <class Word>
  void search_pieces(const Launch& launch) const {
    const auto [dtype, coding, columns, count] = search_;
    for (int64_t piece = launch.out.begin / granule; piece < launch.out.end / granule; ++piece) {
      const int64_t rows = std::min(rows_, launch.in[0].end / columns - piece * rows_);
      const Word* words = launch.in[0].at<Word>(piece * rows_ * columns);
      auto* best = reinterpret_cast<Entry*>(launch.out.at<u64>(piece * granule));
      if (columns == 1) {
        find_in_line(search_, reinterpret_cast<const u8*>(words), rows, piece * origin_step_, best);
        continue;
      }
      for (int64_t k = 0; k < columns; ++k)
        Heap<Word>{coding, best + k, columns, count}.find_in(words + k, rows, piece * origin_step_);
    }
  }

  Search search_;
  int64_t rows_;
  int64_t origin_step_;
};

// Keeps a heap for each column. It takes either the best of each piece or the values themselves.
// Those are first sifted on all cores, against the worst that the heaps lately held.
template <class Word>
class Keeper final : public ParallelHostStage {
 public:
  Keeper(const Search& search, bool takes_entries)
      : search_{search}, takes_entries_{takes_entries} {}

  bool can_resume() const override { return true; }
  void archive(Archive& archive) override { archive(entries_); }
  bool rewind() override { return entries_.empty(); }

  void end(Store& to) override {
    start();
    for (int64_t column = 0; column < search_.columns; ++column) heap(column).sort();
    const size_t count = std::ranges::find(entries_, kNowhere, &Entry::place) - entries_.begin();
    to.append({reinterpret_cast<const u8*>(entries_.data()), count * sizeof(Entry)});
    entries_ = std::vector<Entry>{};
    limits_.reset();
    limited_at_ = 0;
  }

 private:
  using Limits = std::shared_ptr<const std::vector<Word>>;

  Heap<Word> heap(int64_t column) {
    return {search_.coding, &entries_[column], search_.columns, search_.count};
  }

  void start() {
    if (!entries_.empty()) return;
    entries_.resize(search_.count * search_.columns);
    Heap<Word>{search_.coding, entries_.data(), 1, std::ssize(entries_)}.clear();
  }

  Rest digest(int64_t offset, ConstBytes from) override {
    if (takes_entries_) return [this, from](Store&) { offer_entries(from); };
    const auto size = static_cast<int64_t>(sizeof(Word));
    const Range all{offset / size, (offset + std::ssize(from)) / size};
    const Limits limits = latest_limits();
    std::optional<std::vector<int64_t>> spans;
    if (limits)
      spans =
          promising_spans(search_, from.data(), all, reinterpret_cast<const u8*>(limits->data()));
    return [this, all, words = reinterpret_cast<const Word*>(from.data()),
            spans = std::move(spans)](Store&) {
      start();
      if (spans) {
        for (const int64_t first : std::views::reverse(*spans))
          offer(words + (first - all.begin), {first, std::min(first + kSpan, all.end)});
      } else {
        offer(words, all);
      }
      renew_limits(all.end);
    };
  }

  Limits latest_limits() {
    const std::scoped_lock lock{mutex_};
    return limits_;
  }

  // They come in whole pieces.
  void offer_entries(ConstBytes from) {
    start();
    const auto* entries = reinterpret_cast<const Entry*>(from.data());
    for (size_t rows = from.size() / sizeof(Entry) / search_.columns; rows > 0; --rows) {
      for (int64_t column = 0; column < search_.columns; ++column) heap(column).offer(*entries++);
    }
  }

  // Backwards, since values that keep rising would otherwise each go in. Falling ones are sifted
  // out.
  void offer(const Word* words, Range elements) {
    const auto [dtype, coding, columns, count] = search_;
    Entry* entries = entries_.data();
    int64_t row = elements.end / columns;
    int64_t column = elements.end % columns;
    for (int64_t k = elements.size(); k-- > 0;) {
      if (column-- == 0) {
        column += columns;
        --row;
      }
      Heap<Word>{coding, entries + column, columns, count}.offer({words[k], row});
    }
  }

  // Once the heaps are full, a later value must be better than their worst.
  void renew_limits(int64_t seen) {
    const int64_t columns = search_.columns;
    if (seen < std::max(search_.count * columns, limited_at_ + 4 * columns)) return;
    auto limits = std::make_shared<std::vector<Word>>(columns + kSpan);
    for (int64_t k = 0; k < columns + kSpan; ++k)
      (*limits)[k] = k < columns ? heap(k).key(entries_[k]) : (*limits)[k - columns];
    limited_at_ = seen;
    const std::scoped_lock lock{mutex_};
    limits_ = std::move(limits);
  }

  Search search_;
  bool takes_entries_;
  std::vector<Entry> entries_;
  int64_t limited_at_ = 0;
  std::mutex mutex_;
  Limits limits_;
};

}  // namespace

Stream best_of_pieces(Builder& graph, const Stream& in, const Search& search, int64_t rows,
                      bool whole) {
  const int pieces = graph.lengths().scaled(in.length, in.frame_size() / search.columns, rows);
  return graph.step(std::make_shared<PiecesStep>(graph, in, search, rows, whole),
                    {DType::uint64, {search.count, search.columns, 2}, pieces});
}

int64_t bytes_held_for(const Search& search) {
  return times(search.count + 1, search.columns) * int64_t{sizeof(Entry)};
}

Stream best_of_stream(Builder& graph, const Stream& in, const Search& search) {
  constexpr int64_t kMostForAThread = 64;
  const Builder::Site& site = graph.site();
  // Values that would cross the bus or go to other ranks are thinned out first.
  const int64_t rows =
      std::min(128 * std::max<int64_t>(search.count, 8), site.grain.most / search.columns);
  const bool thins = (site.place == Place::cuda || site.grain.sharers > 1) &&
                     search.count <= kMostForAThread && rows >= 16 * search.count;
  const auto keeper = search.with_word([&]<class Word>(Word) -> std::shared_ptr<SerialHostStage> {
    return std::make_shared<Keeper<Word>>(search, thins);
  });
  const int length = graph.lengths().derived(in.length, [count = search.count](Extent frames) {
    return Extent{frames.final ? std::min(frames.count, count) : 0, frames.final};
  });
  graph.reserve_host(bytes_held_for(search));
  return graph.through_host(thins ? best_of_pieces(graph, in, search, rows, false) : in, keeper,
                            {DType::uint64, {search.columns, 2}, length});
}

}  // namespace flowrun::top
