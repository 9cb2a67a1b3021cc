// All that flowrun asks of MPI. It lives in a module of its own, which only ranks load.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>

namespace flowrun {

// Messages from one rank to another arrive in order. One thread at a time may call it, and
// destroying it waits for the other ranks to do the same.
class Transport {
 public:
  // Sizes are multiples of this, since MPI counts in an `int`.
  static constexpr std::int64_t kUnit = 64;

  struct Envelope {
    int peer;
    int kind;
    std::int64_t bytes;
  };

  virtual ~Transport() = default;
  virtual int rank() const = 0;
  virtual int size() const = 0;

  // Keeps `data` until it has left.
  virtual void send(Envelope to, std::shared_ptr<const void> data) = 0;
  // Moves messages along, and says whether some have yet to leave.
  virtual bool sending() = 0;
  // The next message, which must be received before asking again.
  virtual std::optional<Envelope> waiting() = 0;
  virtual void receive(Envelope from, void* data) = 0;
};

}  // namespace flowrun

// The module's entry. Gives nothing if this MPI can't be called from a second thread.
extern "C" [[gnu::visibility("default")]] flowrun::Transport* flowrun_start_mpi();
