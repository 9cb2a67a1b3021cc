// flowrun-sort-bench BYTES PATTERN ips4o | flowrun [KEY VALUE]...
// Sorts uint64 from memory to memory once, checks the result, and prints the time as JSON.
// flowrun's time includes making its CUDA context. IPS4o sorts in place, which costs it less.
#include <atomic>
#include <flowrun/flowrun.hpp>
#include <iostream>
#include <ips4o.hpp>
#include <random>
#include <span>

#include "bench/measure.hpp"

namespace {

using namespace flowrun::limits;
using Keys = std::span<std::uint64_t>;

template <class Work>
void each_share(Keys keys, const Work& work) {
  const auto threads = static_cast<std::size_t>(cores());
  in_parallel(cores(), [&](std::size_t k) {
    work(k * keys.size() / threads, (k + 1) * keys.size() / threads);
  });
}

void fill(Keys keys, std::string_view pattern) {
  const std::uint64_t step = ~std::uint64_t{0} / keys.size();
  const bool rises = pattern == "sorted";
  const bool falls = pattern == "reversed";
  const bool equal = pattern == "equal";
  const bool skewed = pattern == "skewed";
  each_share(keys, [&](std::size_t begin, std::size_t end) {
    std::mt19937_64 random{begin};
    for (std::size_t k = begin; k < end; ++k) {
      // Half of the skewed keys are one value, and the rest have sizes of every order.
      const std::uint64_t bits = random();
      keys[k] = rises                                  ? k * step
                : falls                                ? ~(k * step)
                : equal || (skewed && bits >> 63 != 0) ? 7
                                                       : bits >> (skewed ? bits % 64 : 0);
    }
  });
}

// The same for any order of the keys.
std::uint64_t checksum(Keys keys) {
  std::atomic<std::uint64_t> total = 0;
  each_share(keys, [&](std::size_t begin, std::size_t end) {
    std::uint64_t sum = 0;
    for (std::size_t k = begin; k < end; ++k) sum += keys[k] * (keys[k] >> 29 | 1);
    total += sum;
  });
  return total;
}

bool is_sorted(Keys keys) {
  std::atomic<bool> sorted = true;
  each_share(keys, [&](std::size_t begin, std::size_t end) {
    if (!std::ranges::is_sorted(keys.subspan(begin, std::min(end + 1, keys.size()) - begin)))
      sorted = false;
  });
  return sorted;
}

std::string with_flowrun(Keys from, Keys to, std::span<char*> settings) {
  flowrun::Job job;
  job.add("read", {{"name", "x"}}).add("sort").add("write", {{"name", "y"}});
  job.read_from("x", {from.data(), "uint64", {std::ssize(from)}});
  job.write_to("y", {to.data(), "uint64", {std::ssize(to)}});
  for (std::size_t k = 0; k + 1 < settings.size(); k += 2)
    job.runtime(settings[k], settings[k + 1]);
  return flowrun::Engine{}.run(job).json();
}

}  // namespace

int main(int count, char** words) try {
  if (count < 4) throw std::invalid_argument{"usage: flowrun-sort-bench BYTES PATTERN SORTER"};
  const std::int64_t bytes = std::stoll(words[1]);
  const bool in_place = std::string_view{words[3]} == "ips4o";
  const Pages memory{in_place ? bytes : 2 * bytes};
  const auto keys_at = [&](std::int64_t offset) {
    return Keys{reinterpret_cast<std::uint64_t*>(memory.at(offset)),
                static_cast<std::size_t>(bytes / 8)};
  };
  const Keys from = keys_at(0);
  const Keys to = keys_at(in_place ? 0 : bytes);
  fill(from, words[2]);
  const std::uint64_t expected = checksum(from);
  std::string report = "{}";
  const double seconds = seconds_for([&] {
    if (in_place) return ips4o::parallel::sort(to.begin(), to.end(), std::less{}, cores());
    report = with_flowrun(from, to, {words + 4, words + count});
  });
  if (!is_sorted(to) || checksum(to) != expected) throw std::runtime_error{"the result is wrong"};
  std::cout << R"({"seconds": )" << seconds << R"(, "report": )" << report << "}\n";
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
