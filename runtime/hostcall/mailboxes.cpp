#include "runtime/hostcall/mailboxes.hpp"

#include <cerrno>
#include <cstring>
#include <string>
#include <string_view>

#include "runtime/hostcall/mapped.hpp"

namespace flowrun::hostcall {
namespace {

constexpr long long kSlowBytes = 32 << 10;  // copying this takes about as long as waking a thread

std::string_view view_of(std::span<char> bytes) { return {bytes.data(), bytes.size()}; }

/// A mistake in the call is the kernel's to handle, but lost output also ends the job.
bool lost_output(Op op, Result result) {
  const bool writes = op == Op::kWrite || op == Op::kWriteAt || op == Op::kClose;
  return writes && result != -EBADF && result != -EINVAL && result != -ESPIPE;
}

}  // namespace

std::optional<Mailboxes::Letter> Mailboxes::peek(Word mailbox) const {
  const Word sequence = taken_[mailbox].load(std::memory_order_relaxed) + 1;
  Request& request = link_.requests[mailbox];
  const Word after = observe(request.after);
  if (!has_tag(after, sequence)) return {};
  const Word command = observe(request.command);
  const Word offset = observe(request.offset);
  const Word bytes = observe(request.bytes);
  if (!has_tag(command, sequence) || !has_tag(offset, sequence) || !has_tag(bytes, sequence)) {
    return {};
  }
  if (static_cast<Word>(untag(after)) > observe(link_.control->consumed)) return {};
  return Letter{mailbox, sequence, unpack_command(untag(command)), untag(offset), untag(bytes)};
}

bool Mailboxes::serve(WorkerPool& pool) {
  const Word last = link_.mailboxes - 1;
  const Word start = next_.load(std::memory_order_relaxed);
  for (Word step = 0; step <= last; ++step) {
    const Word mailbox = (start + step) & last;
    const auto letter = peek(mailbox);
    if (!letter) continue;
    Word taken = letter->sequence - 1;
    if (!taken_[mailbox].compare_exchange_strong(taken, letter->sequence)) continue;
    next_.store(mailbox + 1, std::memory_order_relaxed);

    const WorkerPool::Busy busy{pool};
    if (letter->bytes >= kSlowBytes || peek((mailbox + 1) & last)) monitor_.call_for_help();
    answer(*letter);
    return true;
  }
  return false;
}

void Mailboxes::answer(const Letter& letter) {
  const Op op = letter.command.op;
  const auto file = files_.find(letter.command.stream);
  Result result = -EBADF;
  if (observe(link_.control->aborted) != 0) {
    result = -ECANCELED;
  } else if (op == Op::kOpen) {
    result = open(letter);
  } else if (file) {
    result = perform(letter, *file);
  }
  if (result > kMaxTagged) result = -EOVERFLOW;
  reply(letter, result);
  if (file && lost_output(op, result)) files_.report(*file, result);
}

// Every word is written every time, or one left from 256 replies ago would pass for new.
void Mailboxes::reply(const Letter& letter, Result result) const {
  constexpr int kWords = 2 * kReplyPairs;
  std::array<char, kWords * sizeof(Word)> data{};
  if (result > 0 && is_inline(letter.command.op, static_cast<Word>(letter.bytes))) {
    view_of(*staging_of(letter)).copy(data.data(), static_cast<std::size_t>(result));
  }
  Reply& to = link_.replies[letter.mailbox];
  for (int i = kWords - 1; i >= 0; --i) {
    long long value = result;
    if (i > 0) std::memcpy(&value, &data[(i - 1) * kBytesPerTaggedWord], sizeof value);
    publish(to.sectors[i / 2].pair[i % 2], tag(value, letter.sequence));
  }
}

std::optional<std::span<char>> Mailboxes::staging_of(const Letter& letter) const {
  const auto bytes = static_cast<Word>(letter.bytes);
  if (bytes > link_.piece_bytes || letter.command.skew > kMaxSkew) return {};
  auto* start = link_.staging + letter.mailbox * link_.staging_stride + letter.command.skew;
  return std::span{reinterpret_cast<char*>(start), bytes};
}

Result Mailboxes::open(const Letter& letter) {
  const auto path = staging_of(letter);
  if (!path) return -EINVAL;
  std::string mode;
  for (auto letters = static_cast<Word>(letter.offset); letters != 0; letters >>= 8) {
    mode += static_cast<char>(letters & 0xff);
  }
  return files_.open(std::string{view_of(*path)}, mode);
}

Result Mailboxes::perform(const Letter& letter, HostFile& file) {
  const Op op = letter.command.op;
  const auto data = staging_of(letter);
  switch (op) {
    case Op::kRead:
    case Op::kReadLine:
      return data ? file.read(*data, op == Op::kReadLine) : -EINVAL;
    case Op::kWrite:
      return data ? file.write(view_of(*data)) : -EINVAL;
    case Op::kReadAt:
      return data ? file.read_at(*data, letter.offset) : -EINVAL;
    case Op::kWriteAt:
      return data ? file.write_at(view_of(*data), letter.offset) : -EINVAL;
    case Op::kReserveRead:
    case Op::kReserveWrite:
      return letter.bytes >= 0 ? file.reserve(letter.bytes, op == Op::kReserveRead) : -EINVAL;
    case Op::kSeek:
      return file.seek(letter.offset, static_cast<int>(letter.bytes));
    case Op::kTell:
      return file.tell();
    case Op::kFlush:
      return 0;  // being served at all means that earlier output has been written
    case Op::kClose:
      files_.remove(letter.command.stream);
      return file.check_close();
    case Op::kAtEnd:
      return file.at_end() ? 1 : 0;
    case Op::kError:
      return file.error();
    case Op::kClearError:
      file.clear_error();
      return 0;
    default:
      return -EINVAL;
  }
}

}  // namespace flowrun::hostcall
