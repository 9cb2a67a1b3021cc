// What a host stage needs to work on rows of any width within `host_memory`.
#pragma once

#include "runtime/base/parallel.hpp"
#include "runtime/base/scratch.hpp"
#include "runtime/base/text.hpp"
#include "runtime/store/store.hpp"

namespace flowrun {

// A row of running totals that starts as zeros. It lies in memory if the budget has room, and else
// in a scratch file. Threads may work on different strips of it at once.
class Totals {
 public:
  Totals(const StoreSpace& space, int64_t bytes);

  // Lends `work` a strip of the row, seen as values of T, and keeps what it makes of them.
  template <class T, class Work>
  void update(Range strip, Work work) const {
    if (memory_) return work(reinterpret_cast<T*>(memory_.get()) + strip.begin);
    const Scratch<T> copy(strip.size());
    const Bytes bytes{reinterpret_cast<u8*>(copy.data()), strip.size() * sizeof(T)};
    const auto offset = static_cast<int64_t>(strip.begin * sizeof(T));
    file_.read_at(offset, bytes);
    work(copy.data());
    file_.write_at(offset, bytes);
  }

  void archive(Archive& archive) const;

 private:
  int64_t bytes_;
  std::optional<Reservation> room_;
  Memory memory_;
  File file_;
};

// The values in a strip. Those of four bytes or more then fill whole blocks of a store.
template <class T>
inline constexpr int64_t kStripOf = 64 * KiB / std::min<int64_t>(sizeof(T), 8);

// Appends `count` values, which `make(Range, T*)` computes a strip at a time, on all cores.
template <class T, class Make>
void append_in_strips(Store& to, int64_t count, Make make) {
  const auto with_bytes = [&](Range strip, auto use) {
    const Scratch<T> values(strip.size());
    make(strip, values.data());
    use(ConstBytes{reinterpret_cast<const u8*>(values.data()), strip.size() * sizeof(T)});
  };
  if (count <= kStripOf<T>)
    return with_bytes({0, count}, [&](ConstBytes bytes) { to.append(bytes); });
  std::vector<Store::Parcel> parcels(ceil_div(count, kStripOf<T>));
  in_parallel(count, kStripOf<T>, [&](Range strip) {
    with_bytes(strip,
               [&](ConstBytes bytes) { parcels[strip.begin / kStripOf<T>] = to.wrap(bytes); });
  });
  for (Store::Parcel& parcel : parcels) to.append(std::move(parcel));
}

}  // namespace flowrun
