#pragma once

#include "runtime/store/store.hpp"

namespace flowrun::hmm {

// Keeps runs of bytes, in memory while its budget lasts and then in a scratch file. Any thread may
// put and get.
class Spool {
 public:
  struct Place {
    int64_t offset = 0;
    int64_t size = 0;
  };

  explicit Spool(StoreSpace space) {
    store_.place_in(std::move(space));
    store_.add_reader();  // which never moves on, so nothing is dropped
  }

  const StoreSpace& space() const { return store_.space(); }

  Place put(std::string_view bytes) {
    const std::scoped_lock lock{appending_};
    const Place place{store_.extent().count, std::ssize(bytes)};
    store_.append({reinterpret_cast<const u8*>(bytes.data()), bytes.size()});
    return place;
  }

  std::string get(Place place) const {
    std::string bytes(place.size, '\0');
    store_.read(place.offset, {reinterpret_cast<u8*>(bytes.data()), bytes.size()});
    return bytes;
  }

 private:
  std::mutex appending_;
  mutable Store store_;
};

}  // namespace flowrun::hmm
