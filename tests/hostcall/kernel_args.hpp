// What the tests pass to kernels.cu. No includes, since NVRTC reads it too.
#pragma once

namespace flowrun::hostcall::test {

struct Args {
  long long count = 0;
  const char* path = nullptr;
  const char* mode = nullptr;
  void* items = nullptr;
  unsigned char* data = nullptr;
  long long* results = nullptr;
};

/// One call of printf. The value follows `stars` of the integers in `fields`.
struct PrintCase {
  enum Type { kInt, kLong, kDouble, kString, kWideString, kPointer };

  char format[64];
  int stars;
  int fields[2];
  Type type;
  long long integer;
  double real;
  char string[24];
  wchar_t wide[8];
};

/// Works with both the device's printf and the C library's.
template <class Print>
void print_case(const PrintCase& c, Print print) {
  const auto with = [&](auto value) {
    if (c.stars == 0) print(c.format, value);
    if (c.stars == 1) print(c.format, c.fields[0], value);
    if (c.stars == 2) print(c.format, c.fields[0], c.fields[1], value);
  };
  if (c.type == PrintCase::kInt) with(static_cast<int>(c.integer));
  if (c.type == PrintCase::kLong) with(c.integer);
  if (c.type == PrintCase::kDouble) with(c.real);
  if (c.type == PrintCase::kString) with(&c.string[0]);
  if (c.type == PrintCase::kWideString) with(&c.wide[0]);
  if (c.type == PrintCase::kPointer) with(reinterpret_cast<const char*>(c.integer));
}

/// One call on a file. Reads and writes use `bytes` bytes from `data_at` in Args::data.
struct FileStep {
  enum Call {
    kRead,
    kWrite,
    kGets,
    kGetc,
    kPrint,
    kReadAt,
    kWriteAt,
    kSeek,
    kTell,
    kAtEnd,
    kCalls
  };

  Call call;
  int whence;
  long offset;
  long bytes;
  long data_at;
  long result;
};

enum Mistake { kPercentN, kMissingArgument, kWrongType, kHugeWidth, kClosedFile };

}  // namespace flowrun::hostcall::test
