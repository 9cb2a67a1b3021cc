#pragma once

#include <span>
#include <vector>

#include "runtime/base/scratch.hpp"
#include "runtime/expr/cpu_loops.hpp"
#include "runtime/expr/program.hpp"

namespace flowrun {

// A program made ready for the CPU, which runs it one instruction at a time over tiles that stay in
// the first-level cache. It is immutable, so threads share it.
class CpuProgram {
 public:
  static constexpr int kTile = 1024;

  explicit CpuProgram(const Program& program);

 private:
  friend class Evaluator;

  // A leaf's indices in runs that one call can fetch. Short inner axes are unrolled into `table`.
  struct Runs {
    int64_t length = kMaxElements * 4;
    int64_t stride = 0;
    int64_t period = 1;
    std::vector<i64> table;
    Reach table_span;

    int64_t left_after(int64_t index) const {
      return length - (index < length ? index : index % length);
    }
  };

  struct Instruction {
    Expr node;
    std::vector<int> args{};  // of a chain, its first value and then its links' operands
    int input = -1;
    int tile = 0;
    bool invariant = false;  // the same for every index, so computed once
    bool skipped = false;    // the instruction that reads it does its work
    bool in_place = false;   // a load whose buffer may be used as it is
    Loop loop = nullptr;
    Chain chain = nullptr;
    std::vector<Link> links{};
    Gather gather = nullptr;
    Access access{};
    bool doubled = false;  // each index of `access` stands for two in a row
    Runs runs{};
    int64_t parts = 1;  // of an element that is fetched
    int64_t width = 0;  // of what is fetched, in bytes
  };

  static Runs runs_of(const Access& access, int parts);
  void find_move();
  std::vector<int> count_readers() const;
  void fuse_casts();
  void fuse_chains();
  void assign_tiles();

  std::vector<Instruction> instructions_;
  std::vector<int> results_;
  int tiles_ = 0;
  std::optional<Instruction> move_;  // does it all, if the result is an input's elements unchanged
};

// One thread's use of a CpuProgram on one chunk.
class Evaluator {
 public:
  Evaluator(const CpuProgram& program, std::span<const Buffer> inputs);

  // Computes at most kTile elements. The results last until the next call.
  // Given `into`, the first result may be computed there.
  void run(int64_t first, int count, void* into = nullptr);
  const void* result(int k) const { return values_[program_.results_[k]]; }

  // The first result for any number of elements, in `scratch` unless an input already holds it.
  const void* values(int64_t first, int64_t count, void* scratch);

  // Starts to fetch the inputs of elements that lie too far ahead for the processor to guess.
  void prefetch(int64_t first, int64_t count) const;

  // Computes and encodes any number of elements.
  void store(int64_t first, int64_t count, DType dtype, u8* out);

  u64 overflow() const { return overflow_; }  // as a Status has it

 private:
  struct alignas(64) Tile {
    u8 bytes[CpuProgram::kTile * 8 + 64];  // the extra line spreads tiles over the cache's sets
  };

  void execute(size_t k, int64_t first, int count, u8* out);
  const void* in_place(const CpuProgram::Instruction& leaf, int64_t first, int64_t count) const;
  void fetch_doubled(const CpuProgram::Instruction& leaf, int64_t first, int count, u8* out) const;
  void fetch(const CpuProgram::Instruction& leaf, int64_t first, int count, u8* out) const;

  const CpuProgram& program_;
  std::span<const Buffer> inputs_;
  Scratch<Tile> tiles_;
  std::vector<const void*> values_;
  int invariants_filled_ = 0;
  u64 overflow_ = 0;
};

}  // namespace flowrun
