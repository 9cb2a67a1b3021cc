// What device threads and the polling service agree on. No includes, so NVRTC can read it.
//
// PCIe has no atomics, so each word of mapped memory has one writing side, and device threads
// settle their turns among themselves in DeviceState.
#pragma once

#ifdef __CUDACC__
#define FLOWRUN_DEVICE __device__ inline
#else
// Hidden, so that a dlopen'd module never binds to another module's copy and hence to its link.
#define FLOWRUN_DEVICE __attribute__((visibility("hidden"))) inline
#endif

namespace flowrun::hostcall {

using Word = unsigned long long;

/// Linux's errno values for the failures that device code finds by itself.
enum ErrorCode : int {
  kBadStream = 9,
  kInvalid = 22,
  kNotSeekable = 29,
  kNameTooLong = 36,
  kTooLong = 90,
  kNotConnected = 107,
  kCancelled = 125,
};

/// Thrown by a failed assertion on the CPU, where there is no kernel to trap.
struct AssertionFailed {};

// A stream's number is odd if it may be written to.
constexpr Word kOutputStream = 1;
constexpr Word kErrorStream = 3;
constexpr Word kAssertStream = 5;  // text sent here becomes the service's error
constexpr Word kFirstFileStream = 8;
constexpr Word kLastStream = 0x7fffffff;

// ---- Output: one ring of records, with no replies ----
//
// A record holds the same call from up to 32 lanes and fills whole cells:
//
//   header, signature, format length, format, argument 0 of each lane, argument 1 of each lane...,
//   then each lane's texts in turn
//
// A text is a word with its length in bytes, then the bytes, padded to whole words. A record
// without a format carries one text per lane, which is written as it is.

constexpr Word kCellWords = 8;
constexpr Word kPreambleWords = 3;
constexpr int kMaxLanes = 32;
constexpr int kMaxArguments = 32;
constexpr Word kNoFormat = ~0ULL;

/// The signature has two bits for each argument.
enum class Kind : unsigned char { kInteger, kReal, kPointer, kErrorText };

FLOWRUN_DEVICE Kind kind_of(Word signature, int argument) {
  return static_cast<Kind>((signature >> (2 * argument)) & 3);
}

FLOWRUN_DEVICE Word words_for(Word bytes) { return (bytes + 7) / 8; }

struct RecordHeader {
  Word stream;
  int lanes;
  int arguments;
};

FLOWRUN_DEVICE Word pack(RecordHeader header) {
  return header.stream << 16 | static_cast<Word>(header.lanes << 8 | header.arguments);
}

FLOWRUN_DEVICE RecordHeader unpack_header(Word word) {
  return {word >> 16, static_cast<int>((word >> 8) & 0xff), static_cast<int>(word & 0xff)};
}

// A stamp publishes the record that starts at a cell. Stamps lie apart from the records so that
// the service can step over a record whose author trapped without mistaking data for a header.
constexpr int kStampSizeBits = 24;

FLOWRUN_DEVICE Word make_stamp(Word first_cell, Word cells) {
  return (first_cell + 1) << kStampSizeBits | cells;
}

/// The length in cells of the record at `first_cell`, or 0 if `stamp` is from an earlier lap.
FLOWRUN_DEVICE Word stamped_cells(Word stamp, Word first_cell) {
  const Word cells = stamp ^ make_stamp(first_cell, 0);
  return cells >> kStampSizeBits == 0 ? cells : 0;
}

// ---- Calls that wait for an answer: mailboxes, each with a staging buffer ----

enum class Op : unsigned char {
  kOpen,  // staging: the path; offset: the characters of the mode
  kClose,
  kFlush,
  kRead,
  kReadLine,
  kWrite,
  kReadAt,
  kWriteAt,
  kReserveRead,  // moves the position by `bytes` and returns the old one
  kReserveWrite,
  kSeek,  // bytes: whence
  kTell,
  kAtEnd,
  kError,
  kClearError,
};

constexpr Word kMaxMailboxes = 256;
constexpr Word kMaxPathBytes = 4095;

// Data starts this far at most into a staging buffer, matching the alignment of the caller's.
constexpr Word kMaxSkew = 15;

// Every word of a request or reply carries the low byte of its mailbox's sequence number. The
// reader can tell when all have arrived, which saves a fence across the bus.
constexpr long long kMaxTagged = (1LL << 55) - 1;

FLOWRUN_DEVICE Word tag(long long value, Word sequence) {
  return static_cast<Word>(value) << 8 | (sequence & 0xff);
}
FLOWRUN_DEVICE bool has_tag(Word word, Word sequence) { return ((word ^ sequence) & 0xff) == 0; }
FLOWRUN_DEVICE long long untag(Word word) { return static_cast<long long>(word) >> 8; }

struct Command {
  Op op;
  Word skew;
  Word stream;
};

FLOWRUN_DEVICE long long pack(Command command) {
  return static_cast<long long>(command.stream << 16 | command.skew << 8 |
                                static_cast<Word>(command.op));
}

FLOWRUN_DEVICE Command unpack_command(long long value) {
  const auto word = static_cast<Word>(value);
  return {static_cast<Op>(word & 0xff), (word >> 8) & 0xff, word >> 16};
}

struct alignas(32) Request {
  Word command;
  Word offset;
  Word bytes;
  Word after;  // serve only once the ring has been written out up to this cell
};

// A read this short comes back inside the reply, which saves a second trip across the bus.
constexpr Word kInlineBytes = 64;
constexpr Word kBytesPerTaggedWord = 7;
constexpr int kReplyPairs = 6;

/// Word 0 is the result, or a negated errno value. The inline data follows.
struct alignas(64) Reply {
  // Half is left empty: a GPU overlaps uncached loads only if they are from different sectors.
  struct alignas(32) Sector {
    Word pair[2];
  };
  Sector sectors[kReplyPairs];
};

FLOWRUN_DEVICE bool receives_data(Op op) {
  return op == Op::kRead || op == Op::kReadLine || op == Op::kReadAt;
}

FLOWRUN_DEVICE bool is_inline(Op op, Word bytes) {
  return receives_data(op) && bytes <= kInlineBytes;
}

// ---- Memory ----

/// Written by the service.
struct alignas(64) Control {
  Word consumed;  // cells written out so far
  Word aborted;
};

constexpr Word kErrorSlots = 1 << 18;

/// In the device's own memory, zeroed at the start. The service never looks at it.
struct DeviceState {
  alignas(128) Word reserved;  // cells handed out so far
  alignas(128) Word consumed;  // this and the next are copies of Control, to spare the bus
  Word aborted;
  alignas(128) Word tickets;               // requests begun so far
  alignas(128) Word turns[kMaxMailboxes];  // requests finished, by mailbox
  int errors[kErrorSlots];                 // stands in for thread-local storage on a GPU
};

/// Connects a module to a service. All zero means not connected.
struct Link {
  DeviceState* state;
  Control* control;
  Word* stamps;
  Word* ring;
  Request* requests;
  Reply* replies;
  unsigned char* staging;
  Word ring_cells;  // a power of two
  Word mailboxes;
  Word mailbox_bits;  // mailboxes is 1 << mailbox_bits
  Word piece_bytes;
  Word staging_stride;
};

}  // namespace flowrun::hostcall
