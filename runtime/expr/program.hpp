#pragma once

#include <string>
#include <vector>

#include "runtime/expr/expr.hpp"

namespace flowrun {

// A buffer of the graph, and which of its elements a step reads.
struct Input {
  int value;
  Reach reach;
};

// Expressions as a list of instructions, with equal subexpressions computed once.
struct Program {
  struct Instruction {
    Expr node;
    std::vector<int> args{};  // earlier instructions
    int input = -1;           // of a load
    int scalar = -1;          // of a constant that a GPU's kernel takes as an argument
  };

  explicit Program(std::span<const Expr> roots);

  Reg type(int result) const { return instructions[results[result]].node->type; }
  bool can_overflow() const;
  double cost() const;  // of one element, in float32 additions

  // Defines `kScalars`, and `void evaluate(const Call<...>&, i64 i, u64& overflow, T0& r0...)`.
  // Only the constants that shape the code are in it, so new values of the others compile nothing.
  std::string cuda_function() const;

  std::vector<Instruction> instructions;
  std::vector<int> results;
  std::vector<Input> inputs;
  std::vector<std::uint64_t> scalars;
};

}  // namespace flowrun
