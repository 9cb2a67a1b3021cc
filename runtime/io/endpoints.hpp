#pragma once

#include <exception>
#include <functional>
#include <optional>
#include <span>
#include <string>

#include "runtime/base/archive.hpp"
#include "runtime/base/buffer.hpp"
#include "runtime/base/range.hpp"

namespace flowrun {

class Disk;
class Mapping;
class Ranks;

using Bytes = std::span<u8>;
using ConstBytes = std::span<const u8>;

// Called once, on any thread, with the error if there was one.
using Done = std::function<void(std::exception_ptr)>;

// Says whether the job has failed or been cancelled. Calls that block ask it now and then.
using Stopping = std::function<bool()>;

// An array that a kernel or a copy engine can use where it lies.
struct Exposed {
  enum class Space : std::uint8_t { host, pinned, device };
  u8* data;
  Space space;
};

inline bool is_on_a_gpu(const std::optional<Exposed>& array) {
  return array && array->space == Exposed::Space::device;
}

// Bytes that can be read in any order by several threads.
class Source {
 public:
  virtual ~Source() = default;
  virtual void read(int64_t offset, Bytes to) = 0;

  virtual std::optional<Exposed> exposed() const { return std::nullopt; }
  virtual const Mapping* mapping() const { return nullptr; }

  // Whether reads wait for a disk, and so go through `read_later`. That is fastest when the
  // buffer starts `page_offset` bytes into a page.
  virtual bool is_slow() const { return false; }
  virtual int64_t page_offset(int64_t /*offset*/) const { return 0; }
  virtual void read_later(Disk& disk, int64_t offset, Bytes to, Done done);  // by default, at once
  // Fetches up to so many of its first bytes in the background, until the first `read_later`.
  virtual void read_ahead(int64_t /*bytes*/) {}

  virtual bool rewind() { return false; }  // as for Stateful
};

// Bytes that arrive once, in order, such as a pipe's.
class Feed {
 public:
  virtual ~Feed() = default;
  // Waits for some bytes and returns how many; none at the end.
  virtual size_t read(Bytes to, const Stopping& stopping) = 0;
};

// The roles that a sink may have besides taking bytes. It names its own in `Sink::Roles`.

// Its bytes go to an array, which kernels and copy engines may fill in place of `put`.
class ArrayWriter {
 public:
  virtual ~ArrayWriter() = default;
  virtual Exposed array() const = 0;
  // The CPU is about to write these bytes of it.
  virtual void expect(Range bytes) = 0;
  // Whether its pages are cleared as they are written. It is then fastest given small parts.
  virtual bool is_fresh() const = 0;
};

// It waits for a disk, so it is called in place of `put`, as a slow Source is.
class DiskWriter {
 public:
  virtual ~DiskWriter() = default;
  virtual int64_t page_offset(int64_t offset) const = 0;
  virtual void put_later(Disk& disk, int64_t offset, ConstBytes from, Done done) = 0;
};

// It is put its chunks in order, but is shown each as soon as that is ready, on any thread.
class Previewer {
 public:
  virtual ~Previewer() = default;
  virtual void preview(int64_t offset, ConstBytes from) = 0;
};

// Its bytes go to a file.
class FileWriter {
 public:
  virtual ~FileWriter() = default;
  // The file that `commit` would replace, if any.
  virtual std::string replaces() const = 0;
  // Makes all that was archived survive a crash. Chunks may be put meanwhile.
  virtual void persist() = 0;
};

// Several ranks may each put their own chunks.
class Shareable {
 public:
  virtual ~Shareable() = default;
  // Every rank calls it, the first after `open`. If it returns false, the first gets all the bytes.
  virtual bool share(Ranks& ranks) = 0;
};

// Takes each byte of a result once. The calls come in the order that they are declared in.
class Sink : public Stateful {
 public:
  enum class Order : std::uint8_t {
    any,         // several threads call `put` at once
    in_order,    // it is called for one chunk at a time, in order
    own_thread,  // likewise, and it may wait for a long time
  };

  // Each points into the sink, or is null.
  struct Roles {
    Order order = Order::any;
    ArrayWriter* array = nullptr;
    DiskWriter* disk = nullptr;
    Previewer* previewer = nullptr;
    FileWriter* file = nullptr;
    Shareable* shareable = nullptr;
  };

  virtual Roles roles() = 0;
  virtual void open(const Stopping&) {}
  virtual void put(int64_t offset, ConstBytes from) = 0;
  // All `bytes` have been put. This must not wait.
  virtual void end(int64_t /*bytes*/) {}
  // Once the whole job has succeeded, every sink is synced and then every sink is committed.
  virtual void sync() {}
  virtual void commit() {}

  bool is_ordered() { return roles().order != Order::any; }
  bool waits_for_disk() { return roles().disk != nullptr; }
  std::optional<Exposed> exposed();
};

}  // namespace flowrun
