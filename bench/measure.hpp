#pragma once

#include <fcntl.h>
#include <sched.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <chrono>
#include <cstdint>
#include <cstring>
#include <future>
#include <stdexcept>
#include <string>
#include <system_error>
#include <vector>

namespace flowrun::limits {

inline constexpr std::int64_t mebibyte = 1 << 20;

inline void require(bool succeeded, const std::string& what) {
  if (!succeeded) throw std::system_error{errno, std::generic_category(), what};
}

inline int cores() {
  cpu_set_t set;
  require(sched_getaffinity(0, sizeof(set), &set) == 0, "sched_getaffinity");
  return CPU_COUNT(&set);
}

template <class Work>
double seconds_for(const Work& work) {
  const auto start = std::chrono::steady_clock::now();
  work();
  return std::chrono::duration<double>{std::chrono::steady_clock::now() - start}.count();
}

template <class Work>
double least_seconds_for(const Work& work) {
  return std::min({seconds_for(work), seconds_for(work), seconds_for(work)});
}

// Calls work(0) to work(threads - 1) at once, and passes on an exception.
template <class Work>
void in_parallel(int threads, const Work& work) {
  std::vector<std::future<void>> running;
  for (int thread = 0; thread < threads; ++thread) {
    running.push_back(std::async(std::launch::async, work, thread));
  }
  for (auto& one : running) one.get();
}

// Page-aligned and already touched, in huge pages where the kernel grants them.
class Pages {
 public:
  explicit Pages(std::int64_t bytes)
      : bytes_{bytes},
        data_{mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0)} {
    require(data_ != MAP_FAILED, "mmap");
    madvise(data_, bytes, MADV_HUGEPAGE);
    in_parallel(cores(), [&, threads = cores()](int k) {
      std::memset(at(bytes * k / threads), 1, bytes * (k + 1) / threads - bytes * k / threads);
    });
  }
  Pages(const Pages&) = delete;
  Pages& operator=(const Pages&) = delete;
  ~Pages() { munmap(data_, bytes_); }

  char* at(std::int64_t offset) const { return static_cast<char*>(data_) + offset; }

 private:
  std::int64_t bytes_;
  void* data_;
};

class File {
 public:
  File(const std::string& path, int flags) : path_{path}, fd_{open(path.c_str(), flags, 0644)} {
    require(fd_ >= 0, path_);
  }
  File(const File&) = delete;
  File& operator=(const File&) = delete;
  ~File() { close(fd_); }

  int fd() const { return fd_; }
  std::int64_t size() const { return lseek(fd_, 0, SEEK_END); }

  void read(char* to, std::int64_t bytes, std::int64_t offset) const {
    transfer(pread, to, bytes, offset);
  }
  void write(char* from, std::int64_t bytes, std::int64_t offset) const {
    transfer(pwrite, from, bytes, offset);
  }

 private:
  template <class Call>
  void transfer(Call call, char* data, std::int64_t bytes, std::int64_t offset) const {
    for (std::int64_t done = 0; done < bytes;) {
      const std::int64_t moved = call(fd_, data + done, bytes - done, offset + done);
      require(moved >= 0, path_);
      if (moved == 0) throw std::runtime_error{path_ + " ends early"};
      done += moved;
    }
  }

  std::string path_;
  int fd_;
};

}  // namespace flowrun::limits
