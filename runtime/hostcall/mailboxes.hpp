#pragma once

#include <array>
#include <atomic>
#include <optional>
#include <span>

#include <flowrun/hostcall/protocol.hpp>

#include "runtime/hostcall/file_table.hpp"
#include "runtime/hostcall/monitor.hpp"
#include "runtime/hostcall/worker_pool.hpp"

namespace flowrun::hostcall {

/// The host's side of a channel's mailboxes. Any number of threads may serve them at once.
class Mailboxes {
 public:
  Mailboxes(const Link& link, FileTable& files, Monitor& monitor)
      : link_{link}, files_{files}, monitor_{monitor} {}

  /// Answers one request, if there is one.
  bool serve(WorkerPool& pool);

 private:
  /// A private copy of a request. Nothing in it is trusted.
  struct Letter {
    Word mailbox;
    Word sequence;
    Command command;
    long long offset;
    long long bytes;
  };

  [[nodiscard]] std::optional<Letter> peek(Word mailbox) const;
  [[nodiscard]] std::optional<std::span<char>> staging_of(const Letter& letter) const;
  void answer(const Letter& letter);
  void reply(const Letter& letter, Result result) const;
  Result open(const Letter& letter);
  Result perform(const Letter& letter, HostFile& file);

  const Link link_;
  FileTable& files_;
  Monitor& monitor_;
  std::array<std::atomic<Word>, kMaxMailboxes> taken_{};  // requests taken from each mailbox
  std::atomic<Word> next_ = 0;                            // where the next request should be
};

}  // namespace flowrun::hostcall
