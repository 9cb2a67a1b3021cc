// A table that fits is held and looked up. Long frames, or a few, are read straight into their
// places. Otherwise the indices are sorted, met with the table in one pass, and sorted back.
#include "kernels/take/frames.hpp"

#include <cstring>

#include "kernels/common/lookup.hpp"
#include "kernels/common/records.hpp"
#include "kernels/common/room.hpp"
#include "kernels/common/views.hpp"
#include "kernels/sort/sort.hpp"
#include "runtime/io/whole_units.hpp"

namespace flowrun {
namespace {

using Run = GatheredSource::Run;

constexpr size_t kBatchBytes = 16 * KiB;

// A frame of the table, and where in the result it is wanted.
struct Request {
  i64 frame;
  i64 place;
};

int64_t words_for(int64_t bytes) { return ceil_div(bytes, 8); }

// Sees the table, and answers each of the sorted requests with its place and its frame, in words.
class Answerer final : public SerialHostStage {
 public:
  Answerer(std::shared_ptr<Source> requests, std::function<int64_t()> count, int64_t frame_bytes)
      : requests_{std::move(requests)}, count_{std::move(count)}, frame_bytes_{frame_bytes} {}

  void put(ConstBytes from, Store& to) override {
    frames_.add(from, frame_bytes_, [&](ConstBytes frames) { answer(frames, to); });
  }

 private:
  // None is left if this is null.
  const Request* next() {
    if (answered_ == read_) {
      batch_.resize(std::min<size_t>(kBatchBytes / sizeof(Request), count_() - read_));
      if (batch_.empty()) return nullptr;
      requests_->read(read_ * int64_t{sizeof(Request)},
                      {reinterpret_cast<u8*>(batch_.data()), batch_.size() * sizeof(Request)});
      read_ += std::ssize(batch_);
    }
    return &batch_.end()[answered_ - read_];
  }

  void answer(ConstBytes frames, Store& to) {
    const int64_t first = seen_;
    seen_ += std::ssize(frames) / frame_bytes_;
    const size_t size = 8 * (1 + words_for(frame_bytes_));
    std::vector<u8> answers(std::max(size, kBatchBytes / size * size));
    size_t used = 0;
    for (const Request* request; (request = next()) != nullptr && request->frame < seen_;) {
      std::memcpy(&answers[used], &request->place, 8);
      std::memcpy(&answers[used + 8], &frames[(request->frame - first) * frame_bytes_],
                  frame_bytes_);
      ++answered_;
      used += size;
      if (used == answers.size()) to.append({answers.data(), std::exchange(used, 0)});
    }
    to.append({answers.data(), used});
  }

  std::shared_ptr<Source> requests_;
  std::function<int64_t()> count_;
  int64_t frame_bytes_;
  WholeUnits frames_;
  std::vector<Request> batch_;
  int64_t seen_ = 0;
  int64_t read_ = 0;
  int64_t answered_ = 0;
};

// Leaves only the frames of such answers.
class Unwrapper final : public SerialHostStage {
 public:
  explicit Unwrapper(int64_t frame_bytes) : frame_bytes_{static_cast<size_t>(frame_bytes)} {}

  void put(ConstBytes from, Store& to) override {
    const size_t size = 8 * (1 + words_for(static_cast<int64_t>(frame_bytes_)));
    std::vector<u8> frames(std::max(frame_bytes_, kBatchBytes / frame_bytes_ * frame_bytes_));
    size_t used = 0;
    answers_.add(from, size, [&](ConstBytes answers) {
      for (size_t at = 0; at < answers.size(); at += size) {
        std::memcpy(&frames[used], &answers[at + 8], frame_bytes_);
        used += frame_bytes_;
        if (used == frames.size()) to.append({frames.data(), std::exchange(used, 0)});
      }
    });
    to.append({frames.data(), used});
  }

 private:
  size_t frame_bytes_;
  WholeUnits answers_;
};

Stream by_lookups(Builder& graph, const Stream& table, const Stream& frames) {
  const int64_t size = table.frame_size();
  Expr offset = frames.value.re;
  if (size > 1) {
    const Stream starts = frames.with(Number::data(DType::int64, offset * integer(size)));
    offset = graph.view(graph.materialize(starts), {{{0, 1}, {size, 0}}}, frames.length).value.re +
             coordinate({size}, 1);
  }
  const int64_t span = graph.lengths().guess(table.length) * size;
  Stream out{looked_up(graph, table, {{{0, 0}}}, span, offset), table.frame, frames.length};
  out.fused = frames.fused;
  return out;
}

Stream by_runs(Builder& graph, const Stream& table, const Stream& frames) {
  const Stream whole = gatherable(graph, table);
  const Stream guide = graph.spill(frames);
  const auto runs = [bytes = bytes_of(graph.origin(whole).dtype, table.frame_size()),
                     source = graph.origin(guide).source](int64_t offset) {
    int64_t frame = 0;
    source->read(offset / bytes * 8, {reinterpret_cast<u8*>(&frame), sizeof frame});
    return Run{frame * bytes + offset % bytes, bytes - offset % bytes};
  };
  return graph.gather(whole, runs, table.frame, frames.length, &guide);
}

Stream by_sorting(Builder& graph, const Stream& table, const Stream& frames) {
  const Stream places = frames.with(Number::data(DType::int64, index({})));
  const Stream requests =
      graph.spill(sorted(graph, stacked(graph, std::array{frames, places}), {}));
  // Gathering it as it is makes the table wait for the requests.
  const auto whole = [](int64_t offset) { return Run{offset, kNoLimit}; };
  const Stream later =
      graph.gather(gatherable(graph, table), whole, table.frame, table.length, &requests);
  const int64_t bytes = bytes_of(table.dtype(), table.frame_size());
  const auto answerer = std::make_shared<Answerer>(graph.origin(requests).source,
                                                   graph.lengths().eventual(frames.length), bytes);
  const Stream answers =
      graph.through_host(later, answerer, {DType::int64, {1 + words_for(bytes)}, frames.length});
  Stream out = graph.through_host(sorted(graph, answers, {}), std::make_shared<Unwrapper>(bytes),
                                  {table.dtype(), table.frame, frames.length});
  out.value.take_kind_of(table.value);
  return out;
}

}  // namespace

Stream taken_frames(Builder& graph, const Stream& table, const Stream& indices) {
  const Builder::Site& site = graph.site();
  const int64_t size = graph.lengths().guess(table.length);
  Stream frames = indices.with(Number::data(DType::int64, checked_index(indices.value.re, size)));
  frames.fused.insert(site.node);

  // Each way's cost, as the bytes that could be read meanwhile.
  constexpr double kToSortAnIndex = 512;
  const auto frame = static_cast<double>(bytes_of(table.dtype(), table.frame_size()));
  const double all = frame * static_cast<double>(size);
  const auto count = static_cast<double>(graph.lengths().guess(frames.length));
  const bool is_in_place = graph.is_seekable(table) && !graph.origin(table).spill;
  const double run =
      !is_in_place && spills_to_disk(site, all) ? kRunOnADisk : cost_of_a_run(graph, table);
  const double runs = (graph.is_seekable(table) ? 0 : 2 * all) + count * (run + frame);
  const double lookups = all + count * frame * (site.place == Place::cpu ? 2 : 0);
  const double sorting = all + count * (kToSortAnIndex + 8 * frame);

  const int64_t room = site.place == Place::cpu ? site.grain.room.host : site.grain.room.device;
  const bool fits = all <= static_cast<double>(room) / 3;
  // Only lookups can answer a pipe before it ends.
  if (size == 0 || (fits && (lookups <= runs || !graph.lengths().known(frames.length))))
    return by_lookups(graph, table, frames);
  return runs <= sorting || run <= 8 * frame ? by_runs(graph, table, frames)
                                             : by_sorting(graph, table, frames);
}

}  // namespace flowrun
