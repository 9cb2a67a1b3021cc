// The tests' device code. NVRTC builds it for the GPU, and the C++ compiler for CPU threads.

#define FLOWRUN_STDIO_FRAMES
#undef NDEBUG
#include <flowrun/stdio_names.cuh>

#include "tests/hostcall/file_steps.hpp"
#include "tests/hostcall/kernel_args.hpp"

using namespace flowrun::hostcall::test;

#ifdef __CUDACC__
#define KERNEL(name)                                         \
  static void name##_body(const Args& args, long long id);   \
  extern "C" __global__ void name(Args args) {               \
    name##_body(args, blockIdx.x* blockDim.x + threadIdx.x); \
  }                                                          \
  static void name##_body([[maybe_unused]] const Args& args, [[maybe_unused]] long long id)

static long long block_of(long long id) { return id / blockDim.x; }
static long long warp_of(long long id) { return block_of(id) * 2 + threadIdx.x / 32; }
#else
#define KERNEL(name)                                                                             \
  extern "C" __attribute__((visibility("default"))) void name([[maybe_unused]] const Args& args, \
                                                              [[maybe_unused]] long long id)

static long long block_of(long long id) { return id; }
static long long warp_of(long long id) { return id; }
#endif

KERNEL(print_cases) {
  print_case(static_cast<const PrintCase*>(args.items)[id],
             [](const char* format, auto... values) { printf(format, values...); });
}

KERNEL(print_oddities) {
  const char unterminated[] = {'a', 'b', 'c'};
  printf("%2$s %1$*3$d %2$.1s", 7, "two", 4);
  printf("|%%|%.3s|%s|%hhu\n", unterminated, nullptr, 257);
  printf("%d %d %c %.1f %.1Lf\n", true, static_cast<short>(-2), 'x', 0.5F, 2.5);
  puts("puts");
  putchar('c');
  fwrite("\0raw\n", 1, 5, stdout);
  errno = ENOENT;
  perror("file");
}

// Threads take different paths and print different amounts: count - 1 to count + 1 lines.
KERNEL(print_divergent) {
  const char* words[] = {"", "a", "some longer text"};
  for (int line = 0; line < args.count - 1 + id % 3; ++line) {
    switch ((id * 7 + line) % 3) {
      case 0:
        printf("%lld %d int %d\n", id, line, line * 3);
        break;
      case 1:
        printf("%lld %d real %.1f\n", id, line, line + 0.5);
        break;
      default:
        printf("%lld %d text %s.\n", id, line, words[(id / 3 + line) % 3]);
    }
  }
}

KERNEL(print_own_format) {
  const char format[] = {static_cast<char>('a' + id % 26), '%', 'l', 'l', 'd', '\n', 0};
  printf(format, id);
}

KERNEL(print_text) { args.results[id] = printf("%s\n", args.data + id) < 0 ? errno : 0; }

KERNEL(print_count) { printf("%lld\n", args.count); }

KERNEL(print_then_wait) {
  printf("waiting\n");
  while (!flowrun::stdio_aborted()) flowrun::hostcall::sleep_for(100'000);
}

KERNEL(print_until_refused) {
  while (printf("thread %lld is still here\n", id) == 0) {
  }
  args.results[id] = errno;
}

#ifdef __CUDACC__
// The other blocks are cut off in the middle of their own calls.
KERNEL(print_then_trap) {
  if (blockIdx.x != 0) {
    while (printf("noise %lld\n", id) == 0) {
    }
  }
  for (int line = 0; line < args.count; ++line) printf("last words\n");
  __syncthreads();
  __trap();
}
#endif

KERNEL(fail_assertion) {
  flowrun::set_frame(5'000'000'000 + id);
  if (id == args.count) printf("before\n");
  assert(id != args.count);
}

KERNEL(make_mistake) {
  int written = 0;
  printf("before\n");
  if (args.count == kPercentN) printf("a%n\n", &written);
  if (args.count == kMissingArgument) printf("%d %s\n", 1);
  if (args.count == kWrongType) printf("%s\n", 1.5);
  if (args.count == kHugeWidth) printf("%*d\n", 1 << 30, 1);
  if (args.count == kClosedFile) {
    FILE* file = fopen(args.path, "w");
    fclose(file);
    fputs("late", file);
  }
}

KERNEL(open_file) {
  FILE* file = fopen(args.path, args.mode);
  args.results[id] = file == NULL ? errno : fclose(file);
}

KERNEL(run_steps) {
  FILE* file = fopen(args.path, args.mode);
  auto* steps = static_cast<FileStep*>(args.items);
  for (long long i = 0; i < args.count; ++i) steps[i].result = run_step(steps[i], args.data, file);
  fclose(file);
}

KERNEL(misuse_file) {
  long long* result = args.results;
  char byte = 0;
  FILE* file = fopen(args.path, "r");
  *result++ = fwrite(&byte, 1, 1, file) == 0 ? errno : 0;
  *result++ = pwrite(file, &byte, 1, 0) < 0 ? errno : 0;
  *result++ = ferror(file);
  *result++ = pread(file, &byte, 1, -1) < 0 ? errno : 0;
  *result++ = fseek(file, 0, 77) < 0 ? errno : 0;
  *result++ = fread(&byte, 1ULL << 40, 1ULL << 40, file) == 0 ? errno : 0;
  fclose(file);
  *result++ = fgetc(file) == EOF ? errno : 0;
  *result++ = fclose(file) == EOF ? errno : 0;
  *result++ = fgetc(stdout) == EOF ? errno : 0;
  *result++ = fputs("x", NULL) == EOF ? errno : 0;
}

// The next kernels share a file that open_shared leaves in results[0].
static FILE* shared_file(const Args& args) { return reinterpret_cast<FILE*>(args.results[0]); }

KERNEL(open_shared) { args.results[0] = reinterpret_cast<long long>(fopen(args.path, args.mode)); }
KERNEL(close_shared) { fclose(shared_file(args)); }
KERNEL(print_shared) { fprintf(shared_file(args), "%lld\n", id); }

KERNEL(read_shared) {
  const long long got = fread(args.data + id * args.count, 1, args.count, shared_file(args));
  args.results[1 + id] = got != 0 ? got : -errno;
}

KERNEL(write_shared) {
  const long long put = fwrite(args.data + id * args.count, 1, args.count, shared_file(args));
  args.results[1 + id] = put != 0 ? put : -errno;
}

// Each group moves its own `count` bytes. A block is at most two warps.
#define GROUP_KERNEL(name, group, ...)                \
  KERNEL(name) {                                      \
    const long long at = group##_of(id) * args.count; \
    unsigned char* data = args.data + at;             \
    FILE* file = shared_file(args);                   \
    args.results[1 + id] = flowrun::__VA_ARGS__;      \
  }

GROUP_KERNEL(warps_read_at, warp, warp_pread(file, data, args.count, at))
GROUP_KERNEL(warps_write_at, warp, warp_pwrite(file, data, args.count, at))
GROUP_KERNEL(warps_read, warp, warp_fread(data, 1, args.count, file))
GROUP_KERNEL(warps_write, warp, warp_fwrite(data, 1, args.count, file))
GROUP_KERNEL(blocks_read_at, block, block_pread(file, data, args.count, at))
GROUP_KERNEL(blocks_write_at, block, block_pwrite(file, data, args.count, at))
GROUP_KERNEL(blocks_read, block, block_fread(data, 1, args.count, file))
GROUP_KERNEL(blocks_write, block, block_fwrite(data, 1, args.count, file))
