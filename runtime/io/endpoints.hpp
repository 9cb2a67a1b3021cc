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

  // Whether reads wait for a disk, and so go through `read_later`. That is fastest when the
  // buffer starts `page_offset` bytes into a page.
  virtual bool is_slow() const { return false; }
  virtual int64_t page_offset(int64_t /*offset*/) const { return 0; }
  virtual void read_later(Disk&, int64_t /*offset*/, Bytes, Done) {}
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

// Takes each byte of a result once. The calls come in the order that they are declared in.
class Sink : public Stateful {
 public:
  struct Needs {
    bool order = false;       // `put` is called for one chunk at a time, in order
    bool own_thread = false;  // and may wait for a long time
    bool disk = false;        // `put_later` is called instead, as for a slow Source
    bool pieces = false;      // it is fastest given small parts, while they are in a cache
  };

  virtual Needs needs() const = 0;
  virtual std::optional<Exposed> exposed() const { return std::nullopt; }
  // The file that `commit` would replace, if any.
  virtual std::string replaces() const { return ""; }

  virtual void open(const Stopping&) {}
  // In its place, every rank calls this. If it returns true, each puts its own chunks, and all but
  // the first end with `persist`. Otherwise it is open on the first rank, which gets all the bytes.
  virtual bool open_together(Ranks& ranks, const Stopping& stopping);
  // Shows an ordered sink a chunk as soon as it is ready, on any thread.
  virtual void preview(int64_t /*offset*/, ConstBytes) {}
  virtual void put(int64_t offset, ConstBytes from) = 0;
  // In its place, if the CPU is about to write these bytes into the exposed array.
  virtual void expect(Range /*bytes*/) {}
  virtual int64_t page_offset(int64_t /*offset*/) const { return 0; }
  virtual void put_later(Disk&, int64_t /*offset*/, ConstBytes, Done) {}
  // Makes all that was archived survive a crash. Chunks may be put meanwhile.
  virtual void persist() {}
  // All `bytes` have been put. This must not wait.
  virtual void end(int64_t /*bytes*/) {}
  // Once the whole job has succeeded, every sink is synced and then every sink is committed.
  virtual void sync() {}
  virtual void commit() {}
};

}  // namespace flowrun
