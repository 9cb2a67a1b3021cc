// The device's side of the output ring. Positions come from one counter, so the host writes
// records out in an order that agrees with every barrier and stream dependency between threads.
#pragma once

#include <flowrun/hostcall/conversion.hpp>
#include <flowrun/hostcall/platform.cuh>
#include <flowrun/hostcall/protocol.hpp>

namespace flowrun::hostcall {

/// Longer texts get a record of their own, so that a full warp's fits the smallest ring.
constexpr Word kMaxGatheredBytes = 1024;

constexpr Word kRefused = ~0ULL;

/// An errno value that %s prints as its description.
struct ErrorText {
  int code;
};

struct Argument {
  Kind kind;
  Word bits;
};

// One overload for each type that survives C's default promotions.
FLOWRUN_DEVICE Argument argument(unsigned long long value) { return {Kind::kInteger, value}; }
FLOWRUN_DEVICE Argument argument(unsigned long value) { return {Kind::kInteger, value}; }
FLOWRUN_DEVICE Argument argument(unsigned value) { return {Kind::kInteger, value}; }
FLOWRUN_DEVICE Argument argument(long long value) { return argument(static_cast<Word>(value)); }
FLOWRUN_DEVICE Argument argument(long value) { return argument(static_cast<Word>(value)); }
FLOWRUN_DEVICE Argument argument(int value) { return argument(static_cast<Word>(value)); }
FLOWRUN_DEVICE Argument argument(decltype(nullptr)) { return {Kind::kPointer, 0}; }

FLOWRUN_DEVICE Argument argument(const volatile void* value) {
  return {Kind::kPointer, reinterpret_cast<Word>(value)};
}

FLOWRUN_DEVICE Argument argument(ErrorText value) {
  return {Kind::kErrorText, static_cast<Word>(value.code)};
}

#ifdef __CUDACC__
FLOWRUN_DEVICE Argument argument(double value) {
  return {Kind::kReal, static_cast<Word>(__double_as_longlong(value))};
}
#else
FLOWRUN_DEVICE Argument argument(double value) {
  return {Kind::kReal, __builtin_bit_cast(Word, value)};
}
FLOWRUN_DEVICE Argument argument(long double value) { return argument(static_cast<double>(value)); }
#endif

/// One thread's call. Without a format, `values` holds the address and size of some bytes.
struct Message {
  Word stream;
  const char* format;
  Word signature;
  int arguments;
  const Word* values;
};

/// A negative `limit` means none. A string cut short by it needs no terminator.
template <class Char>
FLOWRUN_DEVICE Word string_bytes(const Char* text, int limit = -1) {
  const Word most = limit < 0 ? ~0ULL : static_cast<Word>(limit);
  Word length = 0;
  while (length < most && text[length] != 0) ++length;
  return length * sizeof(Char);
}

FLOWRUN_DEVICE const char* as_text(Word address) { return reinterpret_cast<const char*>(address); }

/// Calls visit(address, bytes) for each text that has to travel with the message. Only the format
/// tells which pointers may be followed, and how far. Mistakes in it are left to the host.
template <class Visit>
FLOWRUN_DEVICE void for_each_text(const Message& message, Visit visit) {
  if (message.format == nullptr) {
    visit(as_text(message.values[0]), message.values[1]);
    return;
  }
  constexpr Word kPointerBits = 0xaaaa'aaaa'aaaa'aaaa;
  if ((message.signature & kPointerBits) == 0) return;

  int next_argument = 0;
  for (const char* at = message.format; *at != 0;) {
    if (*at++ != '%') continue;
    const Conversion conversion = parse_conversion(at, next_argument);
    if (conversion.letter != 's' || conversion.argument >= message.arguments ||
        conversion.precision.argument >= message.arguments ||
        kind_of(message.signature, conversion.argument) != Kind::kPointer) {
      continue;
    }
    const char* text = as_text(message.values[conversion.argument]);
    if (text == nullptr) continue;
    const int limit = conversion.precision.argument >= 0
                          ? static_cast<int>(message.values[conversion.precision.argument])
                          : conversion.precision.value;
    visit(text, is_wide(conversion) ? string_bytes(reinterpret_cast<const wchar_t*>(text), limit)
                                    : string_bytes(text, limit));
  }
}

FLOWRUN_DEVICE void put_word(Word position, Word value) {
  flowrun_stdio.ring[position & (flowrun_stdio.ring_cells * kCellWords - 1)] = value;
}

/// Stores whole words, since each store is a packet on the bus.
template <class Group>
FLOWRUN_DEVICE void put_text(Group group, Word position, const char* text, Word bytes) {
  if (group.rank() == 0) put_word(position, bytes);
  for (Word index = group.rank(); index < words_for(bytes); index += group.size()) {
    Word word = 0;
    for (Word byte = 0; byte < 8 && index * 8 + byte < bytes; ++byte) {
      word |= Word{static_cast<unsigned char>(text[index * 8 + byte])} << (8 * byte);
    }
    put_word(position + 1 + index, word);
  }
}

/// Returns the first of `cells` cells once they are free, or kRefused after an abort.
FLOWRUN_DEVICE Word reserve_cells(Word cells) {
  DeviceState& state = *flowrun_stdio.state;
  if (abort_seen()) return kRefused;
  const Word first = fetch_add(&state.reserved, cells);
  for (Backoff backoff;; backoff.wait()) {
    const Word limit = load_acquire(&state.consumed) + flowrun_stdio.ring_cells;
    if (first + cells <= limit) return first;
    if (abort_seen()) return kRefused;
    // Exactly one waiting record straddles the limit. It alone polls the host, for all the rest.
    if (first <= limit && !abort_raised()) {
      store_release(&state.consumed, load_from_host(&flowrun_stdio.control->consumed));
    }
  }
}

/// Queues a message, together with the like ones of other lanes. Returns 0 or an errno value.
FLOWRUN_DEVICE_CALL int send(Message message) {
  if (flowrun_stdio.state == nullptr) return kNotConnected;
  if (message.stream % 2 == 0 || message.stream > kLastStream) return kBadStream;

  const Word format_bytes = message.format != nullptr ? string_bytes(message.format) : 0;
  Word text_words = 0;
  for_each_text(message, [&](const char*, Word bytes) { text_words += 1 + words_for(bytes); });

  RecordHeader header{message.stream, 0, message.arguments};
  const bool large = format_bytes > kMaxGatheredBytes || text_words * 8 > kMaxGatheredBytes;
  const auto lanes = gather(large, pack(header), message.signature, message.format);
  header.lanes = static_cast<int>(lanes.size());

  Word all_text_words = 0;
  const Word texts_before = lanes.sum_before(text_words, all_text_words);
  const Word arguments_at = kPreambleWords + words_for(format_bytes);
  const Word texts_at = arguments_at + static_cast<Word>(message.arguments) * lanes.size();
  const Word cells = (texts_at + all_text_words + kCellWords - 1) / kCellWords;
  if (cells > flowrun_stdio.ring_cells) return kTooLong;

  const bool leader = lanes.rank() == 0;
  const Word first_cell = lanes.share(leader ? reserve_cells(cells) : 0);
  if (first_cell == kRefused) return kCancelled;

  const Word start = first_cell * kCellWords;
  if (leader) {
    put_word(start, pack(header));
    put_word(start + 1, message.signature);
    if (message.format == nullptr) put_word(start + 2, kNoFormat);
  }
  if (message.format != nullptr) put_text(lanes, start + 2, message.format, format_bytes);
  Word position = start + arguments_at + lanes.rank();
  for (int i = 0; i < message.arguments; ++i, position += lanes.size()) {
    put_word(position, message.values[i]);
  }
  position = start + texts_at + texts_before;
  for_each_text(message, [&](const char* text, Word bytes) {
    put_text(Alone{}, position, text, bytes);
    position += 1 + words_for(bytes);
  });

  lanes.sync();
  if (leader) {
    fence_for_host();
    store_to_host(&flowrun_stdio.stamps[first_cell & (flowrun_stdio.ring_cells - 1)],
                  make_stamp(first_cell, cells));
  }
  lanes.sync();  // no lane may go on to trap while its line is unpublished
  return 0;
}

template <class... Values>
FLOWRUN_DEVICE int send_formatted(Word stream, const char* format, Values... values) {
  constexpr int kCount = sizeof...(Values);
  static_assert(kCount <= kMaxArguments, "printf takes at most 32 arguments after the format");
  if (format == nullptr) return kInvalid;
  const Argument arguments[] = {argument(values)..., Argument{}};
  Word bits[kCount + 1] = {};
  Word signature = 0;
  for (int i = 0; i != kCount; ++i) {
    bits[i] = arguments[i].bits;
    signature |= static_cast<Word>(arguments[i].kind) << (2 * i);
  }
  return send({stream, format, signature, kCount, bits});
}

FLOWRUN_DEVICE int send_bytes(Word stream, const void* data, Word bytes) {
  const Word values[] = {reinterpret_cast<Word>(data), bytes};
  return send({stream, nullptr, 0, 0, values});
}

}  // namespace flowrun::hostcall
