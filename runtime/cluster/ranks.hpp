#pragma once

#include <atomic>
#include <condition_variable>
#include <deque>
#include <functional>
#include <mutex>
#include <thread>

#include "runtime/base/archive.hpp"
#include "runtime/cluster/transport.hpp"
#include "runtime/device/host_memory.hpp"

namespace flowrun {

// The processes that run one job together. Everything is built on messages that a thread of its own
// moves, so that no wait outlasts another rank's failure, as one of MPI's collectives would.
class Ranks {
 public:
  // Both are called on the thread that moves messages.
  struct Listener {
    // Is told a message's size, and calls `receive` with room for it.
    std::function<void(int64_t bytes, const std::function<void(u8*)>& receive)> take;
    std::function<void()> tick;  // about every millisecond
  };

  // How the ranks lie on the hosts.
  struct Neighbours {
    int count = 1;  // on this host; this one is included in each count
    int on_same_cores = 1;
    int on_same_gpus = 1;
    int rank_on_gpus = 0;  // among those
    bool several_hosts = false;
  };

  // Sets `stop` when another rank fails, and stops waiting when anyone sets it.
  Ranks(std::unique_ptr<Transport> transport, std::atomic<bool>& stop);

  // Runs `work`, and returns once every rank has done so. If any failed, the first of those throws
  // its error, and the others return as if nothing had happened.
  void run(const std::function<void()>& work);

  // Runs a part of the work that may fail without ending the rest. It stops when the flag that it
  // is given is set. If it fails on any rank, all of them return the error of the first.
  std::exception_ptr attempt(const std::function<void(const std::atomic<bool>& stop)>& part);

  int rank() const { return rank_; }
  int size() const { return size_; }
  bool is_first() const { return rank_ == 0; }
  const Neighbours& neighbours() const { return neighbours_; }

  // Every rank makes these calls in the same order, from one thread. They throw Cancelled.
  std::vector<std::string> gather_bytes(std::string own) { return exchange(note, std::move(own)); }
  void meet() { gather_bytes(""); }
  template <class Value>
  std::vector<Value> gather(Value own) {
    return restored<Value>(gather_bytes(saved(own)));
  }
  template <class Value>
  Value least(Value own) {
    return std::ranges::min(gather(own));
  }

  // Like `gather`, for one other thread, between two calls of `listen`. It also throws Cancelled
  // when that thread is asked to stop.
  template <class Value>
  std::vector<Value> gather_aside(Value own, const std::stop_token& stop) {
    return restored<Value>(exchange_aside(saved(own), stop));
  }

  // From any thread. The size is a multiple of Transport::kUnit.
  void send(int to, Memory data, int64_t bytes);
  // Messages that find no listener are dropped. The old one isn't running when this returns.
  void listen(Listener listener);

 private:
  enum Kind : std::uint8_t { message, note, verdict, aside, farewell };

  // A verdict ends a rank's attempt. It is empty, or says what went wrong.
  struct Note {
    Kind kind;
    std::string text;
  };

  struct Peer {
    std::deque<Note> notes;
    std::deque<std::string> asides;
    bool left = false;
    bool failed = false;
  };

  template <class Value>
  static std::string saved(Value& value) {
    Archive archive;
    archive(value);
    return std::move(archive.bytes());
  }
  template <class Value>
  static std::vector<Value> restored(std::vector<std::string> texts) {
    std::vector<Value> all;
    for (std::string& bytes : texts) Archive{std::move(bytes)}(all.emplace_back());
    return all;
  }

  void tell_others(Kind kind, std::string text);
  std::vector<std::string> exchange(Kind kind, std::string own);
  std::vector<std::string> exchange_aside(std::string own, const std::stop_token& stop);
  bool has_attempt_failed() const;
  void find_neighbours();
  void serve(const std::stop_token& stop);
  void receive(Transport::Envelope from);
  bool await_farewells(bool failed);

  std::unique_ptr<Transport> transport_;
  std::atomic<bool>& stop_;
  std::atomic<bool> stop_attempt_ = false;
  int rank_ = transport_->rank();
  int size_ = transport_->size();
  Neighbours neighbours_;

  std::mutex mutex_;
  std::condition_variable_any heard_;
  std::condition_variable urged_;
  bool urgent_ = false;  // someone is waiting for the others
  std::vector<std::pair<Transport::Envelope, std::shared_ptr<const void>>> outbox_;
  std::vector<Peer> peers_;

  std::mutex listener_mutex_;
  Listener listener_;
  std::jthread thread_;
};

}  // namespace flowrun
