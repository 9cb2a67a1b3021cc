// C's stdio for device code, served by a flowrun::hostcall::Service while the kernel runs.
// Compiles under nvcc, under NVRTC, and as plain C++ for kernels that run on the CPU.
//
// The functions behave as in C unless a comment says otherwise. A failure sets error_code().
#pragma once

#include <flowrun/hostcall/output.cuh>
#include <flowrun/hostcall/platform.cuh>
#include <flowrun/hostcall/protocol.hpp>
#include <flowrun/hostcall/request.cuh>

namespace flowrun {
namespace hostcall {

/// Never defined: the pointer's value is the number of a stream on the host.
struct OpenStream;

using Size = decltype(sizeof(0));

FLOWRUN_DEVICE Word number_of(OpenStream* file) { return reinterpret_cast<Word>(file); }

FLOWRUN_DEVICE OpenStream* stream_of(Word number) { return reinterpret_cast<OpenStream*>(number); }

FLOWRUN_DEVICE unsigned char* bytes_of(const void* data) {
  return static_cast<unsigned char*>(const_cast<void*>(data));
}

/// Turns a negated errno value into -1 and the thread's error code.
FLOWRUN_DEVICE long long checked(long long result) {
  if (result >= 0) return result;
  thread_error() = static_cast<int>(-result);
  return -1;
}

FLOWRUN_DEVICE int status(int error) { return static_cast<int>(checked(-error)); }

FLOWRUN_DEVICE long long ask(Op op, OpenStream* file, Word bytes = 0, long long offset = 0) {
  return checked(call_host(Alone{}, {op, number_of(file), nullptr, bytes, offset}));
}

template <class Group>
FLOWRUN_DEVICE Size move_items(Group group, Op op, const void* data, Size size, Size count,
                               OpenStream* file) {
  if (size == 0 || count == 0) return 0;
  const Word bytes = count > ~0ULL / size ? ~0ULL : size * count;
  const Moved moved = transfer(group, {op, number_of(file), bytes_of(data), bytes, 0});
  status(moved.error);
  return moved.bytes / size;
}

template <class Group>
FLOWRUN_DEVICE long move_at(Group group, Op op, OpenStream* file, const void* data, Size bytes,
                            long offset) {
  const Moved moved = transfer(group, {op, number_of(file), bytes_of(data), bytes, offset});
  return status(moved.error) < 0 && moved.bytes == 0 ? -1 : static_cast<long>(moved.bytes);
}

}  // namespace hostcall

using FILE = hostcall::OpenStream;

FLOWRUN_DEVICE FILE* standard_output() { return hostcall::stream_of(hostcall::kOutputStream); }
FLOWRUN_DEVICE FILE* standard_error() { return hostcall::stream_of(hostcall::kErrorStream); }

/// The calling thread's errno. It has a meaning only just after a call has failed.
FLOWRUN_DEVICE int& error_code() { return hostcall::thread_error(); }

/// Can only be printed, with %s; the text never comes to the device.
FLOWRUN_DEVICE hostcall::ErrorText strerror(int code) { return {code}; }

/// Whether the service has failed or been told to abort. A long loop can poll this to end early.
FLOWRUN_DEVICE bool stdio_aborted() {
  return flowrun_stdio.state != nullptr && (hostcall::abort_seen() || hostcall::abort_raised());
}

// ---- Output. These queue their text and go on, so they return 0 instead of a length. ----

template <class... Values>
FLOWRUN_DEVICE int fprintf(FILE* file, const char* format, Values... values) {
  return hostcall::status(hostcall::send_formatted(hostcall::number_of(file), format, values...));
}

template <class... Values>
FLOWRUN_DEVICE int printf(const char* format, Values... values) {
  return flowrun::fprintf(standard_output(), format, values...);
}

FLOWRUN_DEVICE int puts(const char* text) { return flowrun::printf("%s\n", text); }
FLOWRUN_DEVICE int fputs(const char* text, FILE* file) {
  return flowrun::fprintf(file, "%s", text);
}

FLOWRUN_DEVICE int fputc(int c, FILE* file) {
  return flowrun::fprintf(file, "%c", c) < 0 ? -1 : c & 0xff;
}

FLOWRUN_DEVICE int putchar(int c) { return flowrun::fputc(c, standard_output()); }

FLOWRUN_DEVICE void perror(const char* what) {
  const bool named = what != nullptr && *what != 0;
  flowrun::fprintf(standard_error(), "%s%s%s\n", named ? what : "", named ? ": " : "",
                   flowrun::strerror(error_code()));
}

// ---- Files. Any thread may use a FILE* that another has opened. ----

FLOWRUN_DEVICE FILE* fopen(const char* path, const char* mode) {
  using namespace hostcall;
  constexpr int kModeLetters = 6;
  long long result = -kInvalid;
  if (path != nullptr && mode != nullptr) {
    long long letters = 0;
    for (int i = 0; i < kModeLetters && mode[i] != 0; ++i) letters |= (mode[i] & 0xffLL) << (8 * i);
    const Word bytes = string_bytes(path);
    result = bytes > kMaxPathBytes
                 ? -kNameTooLong
                 : call_host(Alone{}, {Op::kOpen, 0, bytes_of(path), bytes, letters});
  }
  return checked(result) < 0 ? nullptr : stream_of(static_cast<Word>(result));
}

FLOWRUN_DEVICE int fclose(FILE* file) {
  return static_cast<int>(hostcall::ask(hostcall::Op::kClose, file));
}

/// Returns once the operating system has everything that was queued before, by any thread.
FLOWRUN_DEVICE int fflush(FILE* file) {
  return static_cast<int>(
      hostcall::ask(hostcall::Op::kFlush, file != nullptr ? file : standard_output()));
}

FLOWRUN_DEVICE int fseek(FILE* file, long offset, int whence) {
  return static_cast<int>(
      hostcall::ask(hostcall::Op::kSeek, file, static_cast<unsigned>(whence), offset));
}

FLOWRUN_DEVICE long ftell(FILE* file) { return hostcall::ask(hostcall::Op::kTell, file); }

/// Also true once the file can't be asked, so that `while (!feof(file))` ends after an abort.
FLOWRUN_DEVICE int feof(FILE* file) { return hostcall::ask(hostcall::Op::kAtEnd, file) ? 1 : 0; }

/// The errno value of the file's last failed read or write, or 0.
FLOWRUN_DEVICE int ferror(FILE* file) {
  const long long code = hostcall::ask(hostcall::Op::kError, file);
  return code < 0 ? error_code() : static_cast<int>(code);
}

FLOWRUN_DEVICE void clearerr(FILE* file) { hostcall::ask(hostcall::Op::kClearError, file); }

FLOWRUN_DEVICE void rewind(FILE* file) {
  flowrun::fseek(file, 0, 0);
  flowrun::clearerr(file);
}

FLOWRUN_DEVICE hostcall::Size fread(void* data, hostcall::Size size, hostcall::Size count,
                                    FILE* file) {
  return hostcall::move_items(hostcall::Alone{}, hostcall::Op::kRead, data, size, count, file);
}

/// Up to 4 KiB is queued like printf's text; more waits until it has been written.
FLOWRUN_DEVICE hostcall::Size fwrite(const void* data, hostcall::Size size, hostcall::Size count,
                                     FILE* file) {
  using namespace hostcall;
  constexpr Size kMaxQueuedBytes = 4096;
  if (size == 0 || count == 0) return 0;
  if (count > kMaxQueuedBytes / size) {
    return move_items(Alone{}, Op::kWrite, data, size, count, file);
  }
  return status(send_bytes(number_of(file), data, size * count)) < 0 ? 0 : count;
}

FLOWRUN_DEVICE int fgetc(FILE* file) {
  unsigned char c = 0;
  return flowrun::fread(&c, 1, 1, file) == 1 ? c : -1;
}

FLOWRUN_DEVICE char* fgets(char* line, int size, FILE* file) {
  using namespace hostcall;
  if (size <= 0) {
    status(kInvalid);
    return nullptr;
  }
  const auto room = static_cast<Word>(size - 1);
  Word length = 0;
  while (length < room && (length == 0 || line[length - 1] != '\n')) {
    const Word piece = flowrun_stdio.piece_bytes;
    const Word wanted = room - length < piece ? room - length : piece;
    const long long got = checked(
        call_host(Alone{}, {Op::kReadLine, number_of(file), bytes_of(line + length), wanted, 0}));
    if (got < 0 || (got == 0 && length == 0)) return nullptr;
    length += static_cast<Word>(got);
    if (static_cast<Word>(got) < wanted) break;
  }
  line[length] = 0;
  return line;
}

/// Takes a FILE* where POSIX takes a descriptor. The count is short only at the end of the file.
FLOWRUN_DEVICE long pread(FILE* file, void* data, hostcall::Size bytes, long offset) {
  return hostcall::move_at(hostcall::Alone{}, hostcall::Op::kReadAt, file, data, bytes, offset);
}

FLOWRUN_DEVICE long pwrite(FILE* file, const void* data, hostcall::Size bytes, long offset) {
  return hostcall::move_at(hostcall::Alone{}, hostcall::Op::kWriteAt, file, data, bytes, offset);
}

// ---- Large transfers: warp_fread, warp_fwrite, warp_pread, warp_pwrite, and block_ likewise. ----
// Every thread of the warp or block calls with the same arguments and gets the same result. They
// share the copying, so `data` is in global or shared memory. The call is a barrier for them.

#define FLOWRUN_GROUP_FORMS(group)                                                                 \
  FLOWRUN_DEVICE hostcall::Size group##_fread(void* data, hostcall::Size size,                     \
                                              hostcall::Size count, FILE* file) {                  \
    return hostcall::move_items(hostcall::whole_##group(), hostcall::Op::kRead, data, size, count, \
                                file);                                                             \
  }                                                                                                \
  FLOWRUN_DEVICE hostcall::Size group##_fwrite(const void* data, hostcall::Size size,              \
                                               hostcall::Size count, FILE* file) {                 \
    return hostcall::move_items(hostcall::whole_##group(), hostcall::Op::kWrite, data, size,       \
                                count, file);                                                      \
  }                                                                                                \
  FLOWRUN_DEVICE long group##_pread(FILE* file, void* data, hostcall::Size bytes, long at) {       \
    return hostcall::move_at(hostcall::whole_##group(), hostcall::Op::kReadAt, file, data, bytes,  \
                             at);                                                                  \
  }                                                                                                \
  FLOWRUN_DEVICE long group##_pwrite(FILE* file, const void* data, hostcall::Size bytes,           \
                                     long at) {                                                    \
    return hostcall::move_at(hostcall::whole_##group(), hostcall::Op::kWriteAt, file, data, bytes, \
                             at);                                                                  \
  }

FLOWRUN_GROUP_FORMS(warp)
FLOWRUN_GROUP_FORMS(block)
#undef FLOWRUN_GROUP_FORMS

// ---- Assertions ----

// Remembering frames takes 8 KiB of a block's shared memory, which starts out undefined. So it is
// asked for by defining FLOWRUN_STDIO_FRAMES, and then every thread must call set_frame first.
#ifdef FLOWRUN_STDIO_FRAMES
/// Names the absolute frame that the calling thread's assertions report from now on.
FLOWRUN_DEVICE void set_frame(long long frame) { hostcall::thread_frame() = frame; }
#define FLOWRUN_CURRENT_FRAME ::flowrun::hostcall::thread_frame()
#else
#define FLOWRUN_CURRENT_FRAME (-1)
#endif

namespace hostcall {

/// A negative frame is unknown, and left out.
FLOWRUN_DEVICE_CALL void fail_assertion(const char* condition, const char* file, int line,
                                        long long frame) {
  const char* label = frame < 0 ? "" : ", frame ";
  const int digits = frame < 0 ? 0 : 1;  // zero at precision zero prints nothing
  if (frame < 0) frame = 0;
#ifdef __CUDACC__
  const int error = send_formatted(
      kAssertStream, "%s:%d: assertion '%s' failed in block (%u,%u,%u), thread (%u,%u,%u)%s%.*lld",
      file, line, condition, blockIdx.x, blockIdx.y, blockIdx.z, threadIdx.x, threadIdx.y,
      threadIdx.z, label, digits, frame);
#else
  const int error = send_formatted(kAssertStream, "%s:%d: assertion '%s' failed on the CPU%s%.*lld",
                                   file, line, condition, label, digits, frame);
#endif
  // Waiting lets the host learn the reason before it sees the kernel fail.
  for (Backoff backoff; error == 0 && !stdio_aborted();) backoff.wait();
#if defined(__CUDACC__)
  __trap();
#elif defined(__cpp_exceptions)
  throw AssertionFailed{};
#else
  __builtin_trap();
#endif
}

}  // namespace hostcall
}  // namespace flowrun

/// On failure, makes the condition, place, block, thread and frame the service's error, and ends
/// the kernel. NDEBUG has no effect on these.
#define FLOWRUN_ASSERT_AT(condition, frame) \
  ((condition) ? void()                     \
               : ::flowrun::hostcall::fail_assertion(#condition, __FILE__, __LINE__, frame))

#define FLOWRUN_ASSERT(...)                                                              \
  ((__VA_ARGS__) ? void()                                                                \
                 : ::flowrun::hostcall::fail_assertion(#__VA_ARGS__, __FILE__, __LINE__, \
                                                       FLOWRUN_CURRENT_FRAME))
