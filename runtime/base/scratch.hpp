#pragma once

#include <memory>
#include <memory_resource>

namespace flowrun {

// An uninitialised array for the length of one kernel call, aligned for any vector. Each thread
// keeps what it frees, since malloc would hand such blocks back to the system after every chunk.
template <class T>
class Scratch {
 public:
  explicit Scratch(size_t count)
      : data_{static_cast<T*>(pool().allocate(count * sizeof(T), kAlignment)),
              Free{count * sizeof(T)}} {}

  T* data() const { return data_.get(); }

 private:
  static constexpr size_t kAlignment = 64;

  static std::pmr::memory_resource& pool() {
    thread_local std::pmr::unsynchronized_pool_resource kept{
        {.max_blocks_per_chunk = 4, .largest_required_pool_block = 1 << 19}};
    return kept;
  }

  struct Free {
    size_t bytes;
    void operator()(T* data) const { pool().deallocate(data, bytes, kAlignment); }
  };

  std::unique_ptr<T, Free> data_;
};

}  // namespace flowrun
