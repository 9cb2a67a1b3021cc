#pragma once

#include <sys/mman.h>

#include "apps/lib/registry.hpp"
#include "runtime/engine/session.hpp"

// Runs a whole profile search on the CPU, in small chunks, from files in memory.
inline void search(const std::string& models, const std::string& targets) {
  using namespace flowrun;
  const auto in_memory = [](const std::string& bytes) {
    File file{memfd_create("input", 0), "input"};
    file.write_at(0, {reinterpret_cast<const u8*>(bytes.data()), bytes.size()});
    return file;
  };
  const File first = in_memory(models);
  const File second = in_memory(targets);
  const std::string job = fmt::format(R"(
nodes:
  - {{op: read, path: {}, format: fasta}}
  - {{op: hmmsearch, models: {}, output: /dev/null, domtblout: /dev/null, F1: 1, F2: 1, F3: 1}}
runtime: {{device: cpu, threads: 1, chunk: 50, host_memory: 256MiB}})",
                                      second.link(), first.link());
  Machine machine{cuda_platform()};
  Session{builtin_ops(), machine}.run({job, "job.yaml"}, {});
}
