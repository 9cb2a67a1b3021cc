// Preloaded into flowrun, it counts the calls that move data to or from files, and upsets one.
//
// FLOWRUN_TEST_IO_FAIL_AT=n makes the n-th fail with EIO, and FLOWRUN_TEST_IO_KILL_AT=n kills the
// process just before it. Either first says "upset" on standard error.
// FLOWRUN_TEST_IO_DELAY slows each call by that many microseconds. With
// FLOWRUN_TEST_IO_ONLY=pwrite, only that call counts, which spares MPI's own.
// FLOWRUN_TEST_NO_XATTR=1 stands for a file system without extended attributes, and
// FLOWRUN_TEST_NO_DIRECT=1 for one that refuses direct transfers only when they are tried.
#include <dlfcn.h>
#include <fcntl.h>
#include <sys/syscall.h>
#include <sys/types.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <csignal>
#include <cstdlib>
#include <cstring>

namespace {

long setting(const char* name) {
  const char* value = std::getenv(name);
  return value == nullptr ? 0 : std::strtol(value, nullptr, 10);
}

bool upsets() {
  static const long kFailAt = setting("FLOWRUN_TEST_IO_FAIL_AT");
  static const long kKillAt = setting("FLOWRUN_TEST_IO_KILL_AT");
  static std::atomic<long> calls = 0;
  static const long kDelay = setting("FLOWRUN_TEST_IO_DELAY");
  if (kDelay > 0) usleep(kDelay);
  const long call = ++calls;
  if (call != kFailAt && call != kKillAt) return false;
  syscall(SYS_write, 2, "upset\n", 6);
  if (call == kKillAt) kill(getpid(), SIGKILL);
  errno = EIO;
  return true;
}

bool refuses_direct(const char*) { return false; }
bool refuses_direct(int file) {
  static const bool kRefuses = setting("FLOWRUN_TEST_NO_DIRECT") != 0;
  if (!kRefuses || (fcntl(file, F_GETFL) & O_DIRECT) == 0) return false;
  syscall(SYS_write, 2, "upset\n", 6);
  errno = EINVAL;
  return true;
}

template <class Result, class First, class... Args>
Result call(const char* name, First first, Args... args) {
  if (name[0] == 'p' && refuses_direct(first)) return -1;
  static const char* const kOnly = std::getenv("FLOWRUN_TEST_IO_ONLY");
  if ((kOnly == nullptr || std::strcmp(kOnly, name) == 0) && upsets()) return -1;
  return reinterpret_cast<Result (*)(First, Args...)>(dlsym(RTLD_NEXT, name))(first, args...);
}

}  // namespace

#define FLOWRUN_REFUSE(Result, name, parameters, ...)                                     \
  Result wrapped_##name parameters __asm__(#name);                                        \
  Result wrapped_##name parameters {                                                      \
    errno = ENOTSUP;                                                                      \
    return setting("FLOWRUN_TEST_NO_XATTR") != 0 ? -1 : syscall(SYS_##name, __VA_ARGS__); \
  }

FLOWRUN_REFUSE(long, getxattr, (const char* path, const char* key, void* to, size_t size), path,
               key, to, size)
FLOWRUN_REFUSE(long, setxattr,
               (const char* path, const char* key, const void* from, size_t size, int flags), path,
               key, from, size, flags)

// Named by their symbols, so that they needn't match the system's declarations word for word.
#define FLOWRUN_WRAP(Result, name, parameters, ...) \
  Result wrapped_##name parameters __asm__(#name);  \
  Result wrapped_##name parameters { return call<Result>(#name, __VA_ARGS__); }

FLOWRUN_WRAP(ssize_t, pread, (int file, void* to, size_t size, off_t at), file, to, size, at)
FLOWRUN_WRAP(ssize_t, pwrite, (int file, const void* from, size_t size, off_t at), file, from, size,
             at)
FLOWRUN_WRAP(ssize_t, write, (int file, const void* from, size_t size), file, from, size)
FLOWRUN_WRAP(int, fsync, (int file), file)
FLOWRUN_WRAP(int, rename, (const char* from, const char* to), from, to)
FLOWRUN_WRAP(int, linkat, (int a, const char* from, int b, const char* to, int flags), a, from, b,
             to, flags)
