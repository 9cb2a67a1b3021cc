// The device's side of the mailboxes: calls that wait for the host's answer.
#pragma once

#include <flowrun/hostcall/output.cuh>
#include <flowrun/hostcall/platform.cuh>
#include <flowrun/hostcall/protocol.hpp>

namespace flowrun::hostcall {

struct Call {
  Op op;
  Word stream;
  unsigned char* data;
  Word bytes;
  long long offset;
};

FLOWRUN_DEVICE bool sends_data(Op op) {
  return op == Op::kOpen || op == Op::kWrite || op == Op::kWriteAt;
}

FLOWRUN_DEVICE bool is_positioned(Op op) { return op == Op::kReadAt || op == Op::kWriteAt; }

FLOWRUN_DEVICE Word skew_of(const void* data) { return reinterpret_cast<Word>(data) & kMaxSkew; }

/// Stores the first `bytes` bytes of a word, or all of it if that is more.
FLOWRUN_DEVICE void store_word(unsigned char* to, Word value, Word bytes) {
  if (bytes >= sizeof(Word) && reinterpret_cast<Word>(to) % sizeof(Word) == 0) {
    copy_aligned<Word>(to, &value);
    return;
  }
  FLOWRUN_NO_UNROLL
  for (Word i = 0; i < bytes && i < sizeof(Word); ++i, value >>= 8) {
    to[i] = static_cast<unsigned char>(value);
  }
}

// Offsets within a piece are 32 bits wide, to spare the registers of the calling kernel.
constexpr unsigned kVectorBytes = sizeof(Vector);

template <class Group>
FLOWRUN_DEVICE void copy_to_staging(Group group, unsigned char* staging, const unsigned char* data,
                                    unsigned bytes) {
  const auto skew = static_cast<unsigned>(skew_of(data));
  const unsigned end = skew + bytes;
  for (unsigned at = group.rank() * kVectorBytes; at < end; at += group.size() * kVectorBytes) {
    if (at >= skew && at + kVectorBytes <= end) {
      copy_aligned<Vector>(staging + at, data + (at - skew));
      continue;
    }
    FLOWRUN_NO_UNROLL
    for (unsigned i = at < skew ? skew : at; i < end && i < at + kVectorBytes; ++i) {
      staging[i] = data[i - skew];
    }
  }
}

/// Stores the part of the vector at `at` in a staging buffer that lies in [skew, end).
FLOWRUN_DEVICE void store_vector(unsigned char* data, Vector value, unsigned at, unsigned skew,
                                 unsigned end) {
  if (at >= skew && at + kVectorBytes <= end) {
    copy_aligned<Vector>(data + (at - skew), &value);
    return;
  }
  FLOWRUN_NO_UNROLL
  for (unsigned i = at < skew ? skew : at; i < end && i < at + kVectorBytes; ++i) {
    const Word half = i - at < 8 ? value.low : value.high;
    data[i - skew] = static_cast<unsigned char>(half >> (i % 8 * 8));
  }
}

/// Each load is a round trip on the bus, so several are started before the first is used.
template <class Group>
FLOWRUN_DEVICE void copy_from_staging(Group group, const unsigned char* staging,
                                      unsigned char* data, unsigned bytes) {
  constexpr unsigned kInFlight = 4;
  const auto skew = static_cast<unsigned>(skew_of(data));
  const unsigned end = skew + bytes;
  const unsigned stride = group.size() * kVectorBytes;
  for (unsigned first = group.rank() * kVectorBytes; first < end; first += kInFlight * stride) {
    Vector values[kInFlight] = {};
    for (unsigned i = 0; i < kInFlight; ++i) {
      const unsigned at = first + i * stride;
      if (at < end) copy_aligned<Vector>(&values[i], staging + at);
    }
    for (unsigned i = 0; i < kInFlight; ++i) {
      const unsigned at = first + i * stride;
      if (at < end) store_vector(data, values[i], at, skew, end);
    }
  }
}

// Tickets go round the mailboxes, so callers are served first come, first served.
FLOWRUN_DEVICE Word mailbox_of(Word ticket) { return ticket & (flowrun_stdio.mailboxes - 1); }
FLOWRUN_DEVICE Word turn_of(Word ticket) { return ticket >> flowrun_stdio.mailbox_bits; }

/// Returns a ticket once its mailbox is free, or kRefused after an abort.
FLOWRUN_DEVICE Word claim_mailbox() {
  DeviceState& state = *flowrun_stdio.state;
  const Word ticket = fetch_add(&state.tickets, 1);
  for (Backoff backoff;; backoff.wait()) {
    const Word ahead = turn_of(ticket) - load_acquire(&state.turns[mailbox_of(ticket)]);
    if (ahead == 0) return ticket;
    if (abort_seen()) return kRefused;
    if (ahead > 1) sleep_for(static_cast<unsigned>(ahead < 256 ? ahead : 256) * 1000);
  }
}

FLOWRUN_DEVICE void release_mailbox(Word ticket) {
  fetch_add(&flowrun_stdio.state->turns[mailbox_of(ticket)], 1);
}

/// Looks once for a reply with inline data. If all of it has come, stores the data and the result.
FLOWRUN_DEVICE bool take_inline(const Reply& reply, Word sequence, unsigned char* data,
                                long long& result) {
  Word words[2 * kReplyPairs];
  for (int i = 0; i < kReplyPairs; ++i) {
    const Vector pair = load_pair_from_host(reply.sectors[i].pair);
    words[2 * i] = pair.low;
    words[2 * i + 1] = pair.high;
  }
  Word differences = 0;
  for (const Word word : words) differences |= word ^ sequence;
  if (!has_tag(differences, 0)) return false;

  result = untag(words[0]);
  const Word bytes = result > 0 ? static_cast<Word>(result) : 0;
  FLOWRUN_UNROLL
  for (Word at = 0; at < kInlineBytes; at += sizeof(Word)) {
    const Word index = 1 + at / kBytesPerTaggedWord;
    const Word shift = at % kBytesPerTaggedWord * 8;
    const Word value = words[index] >> 8 >> shift | words[index + 1] >> 8 << (56 - shift);
    if (at < bytes) store_word(data + at, value, bytes - at);
  }
  return true;
}

/// Looks once for a reply whose data, if any, is in the staging buffer.
FLOWRUN_DEVICE bool take_result(const Reply& reply, Word sequence, long long& result) {
  const Word word = load_from_host(reply.sectors[0].pair);
  result = untag(word);
  return has_tag(word, sequence);
}

/// Posts a request and waits for its result, which is -kCancelled after an abort.
FLOWRUN_DEVICE long long exchange(Word ticket, const Call& call) {
  const Word sequence = turn_of(ticket) + 1;
  // As in C, pread and pwrite bypass what the stream has queued; all else comes after it.
  const Word after = is_positioned(call.op) ? 0 : load_acquire(&flowrun_stdio.state->reserved);
  if (sends_data(call.op)) fence_for_host();
  Request& request = flowrun_stdio.requests[mailbox_of(ticket)];
  const Command command{call.op, skew_of(call.data), call.stream};
  store_to_host(&request.command, tag(pack(command), sequence));
  store_to_host(&request.offset, tag(call.offset, sequence));
  store_to_host(&request.bytes, tag(static_cast<long long>(call.bytes), sequence));
  store_to_host(&request.after, tag(static_cast<long long>(after), sequence));

  constexpr unsigned kEagerPolls = 16;
  const Reply& reply = flowrun_stdio.replies[mailbox_of(ticket)];
  Backoff backoff;
  for (unsigned polls = 1;; ++polls) {
    // The flag is read first: a failed write replies with its reason and only then aborts.
    const bool aborted = polls % kEagerPolls == 0 && abort_raised();
    long long result = 0;
    if (is_inline(call.op, call.bytes) ? take_inline(reply, sequence, call.data, result)
                                       : take_result(reply, sequence, result)) {
      return result;
    }
    if (aborted) return -kCancelled;
    if (polls % kEagerPolls == 0) backoff.wait();
    relax();
  }
}

/// One round trip, with at most a piece of data. Returns the result or a negated errno value.
template <class Group>
FLOWRUN_DEVICE_CALL long long call_host(Group group, Call call) {
  if (flowrun_stdio.state == nullptr) return -kNotConnected;
  if (call.stream > kLastStream) return -kBadStream;
  if (call.offset > kMaxTagged || call.offset < -kMaxTagged) return -kInvalid;

  group.sync();  // a member that is still queueing must not end up behind its own leader
  const bool leader = group.rank() == 0;
  const Word ticket = group.share(leader ? claim_mailbox() : 0);
  if (ticket == kRefused) return -kCancelled;

  unsigned char* staging =
      flowrun_stdio.staging + mailbox_of(ticket) * flowrun_stdio.staging_stride;
  if (sends_data(call.op)) {
    copy_to_staging(group, staging, call.data, static_cast<unsigned>(call.bytes));
    group.sync();
  }
  const auto result =
      static_cast<long long>(group.share(leader ? static_cast<Word>(exchange(ticket, call)) : 0));
  // The host may still be using an abandoned mailbox, so it is never passed on. That is safe
  // only once those queueing for it can see the abort, which a reply from the host doesn't ensure.
  if (result == -kCancelled && abort_seen()) return result;

  if (receives_data(call.op) && !is_inline(call.op, call.bytes) && result > 0) {
    copy_from_staging(group, staging, call.data, static_cast<unsigned>(result));
    group.sync();
    if (leader) fence_for_device();
  }
  if (leader) release_mailbox(ticket);
  return result;
}

struct Moved {
  Word bytes;
  int error;
};

/// Reads or writes any amount, a piece at a time, up to the first short piece or error.
template <class Group>
FLOWRUN_DEVICE Moved transfer(Group group, Call call) {
  const Word total = call.bytes;
  if (flowrun_stdio.state == nullptr) return {0, kNotConnected};
  if (total > static_cast<Word>(kMaxTagged)) return {0, kInvalid};

  // Taking the whole range first keeps other threads' calls from landing between the pieces.
  const Word piece = flowrun_stdio.piece_bytes;
  if (total > piece && !is_positioned(call.op)) {
    const bool reading = call.op == Op::kRead;
    const Op reserve = reading ? Op::kReserveRead : Op::kReserveWrite;
    const long long offset = call_host(group, {reserve, call.stream, nullptr, total, 0});
    if (offset >= 0) {
      call.op = reading ? Op::kReadAt : Op::kWriteAt;
      call.offset = offset;
    } else if (offset != -kNotSeekable) {
      return {0, static_cast<int>(-offset)};
    }
  }

  Word done = 0;
  while (done < total) {
    call.bytes = total - done < piece ? total - done : piece;
    const long long moved = call_host(group, call);
    if (moved < 0) return {done, static_cast<int>(-moved)};
    done += static_cast<Word>(moved);
    if (static_cast<Word>(moved) < call.bytes) break;
    call.data += moved;
    call.offset += moved;
  }
  return {done, 0};
}

}  // namespace flowrun::hostcall
