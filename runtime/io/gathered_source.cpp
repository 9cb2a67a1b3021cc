#include "runtime/io/gathered_source.hpp"

#include <cstring>

#include "runtime/base/parallel.hpp"
#include "runtime/io/disk.hpp"

namespace flowrun {

template <class Read>
void GatheredSource::each_run(int64_t offset, Bytes to, Read read) const {
  while (!to.empty()) {
    const Run run = runs_(offset);
    const Bytes piece = to.first(std::min(run.bytes, std::ssize(to)));
    if (run.from == Run::kZeros) {
      std::memset(piece.data(), 0, piece.size());
    } else {
      read(run.from, piece);
    }
    to = to.subspan(piece.size());
    offset += std::ssize(piece);
  }
}

std::optional<GatheredSource::Runs> GatheredSource::runs_within(const Source& source,
                                                                const Source& origin) {
  if (&source == &origin) return Runs{};
  const auto* gathered = dynamic_cast<const GatheredSource*>(&source);
  if (gathered == nullptr) return std::nullopt;
  const std::optional<Runs> behind = runs_within(*gathered->from_, origin);
  if (!behind) return std::nullopt;
  if (!*behind) return gathered->runs_;
  return [outer = gathered->runs_, inner = *behind](int64_t offset) {
    const Run run = outer(offset);
    if (run.from == Run::kZeros) return run;
    const Run within = inner(run.from);
    return Run{within.from, std::min(run.bytes, within.bytes)};
  };
}

// A chunk of single elements has enough runs for all cores.
void GatheredSource::read(int64_t offset, Bytes to) {
  constexpr int64_t kRunsInATask = 4096;
  if (to.empty()) return;
  const int64_t run = runs_(offset).bytes;
  in_parallel(std::ssize(to), run <= 8 ? kRunsInATask * run : std::ssize(to), [&](Range part) {
    each_run(offset + part.begin, to.subspan(part.begin, part.size()),
             [&](int64_t from, Bytes piece) { from_->read(from, piece); });
  });
}

int64_t GatheredSource::page_offset(int64_t offset) const {
  const Run run = runs_(offset);
  return run.from == Run::kZeros ? 0 : from_->page_offset(run.from);
}

void GatheredSource::read_later(Disk& disk, int64_t offset, Bytes to, Done done) {
  const auto group = std::make_shared<DoneGroup>(std::move(done));
  group->attempt([&] {
    each_run(offset, to, [&](int64_t from, Bytes piece) {
      from_->read_later(disk, from, piece, [group](const std::exception_ptr& error) {
        if (error) group->fail(error);
      });
    });
  });
}

}  // namespace flowrun
