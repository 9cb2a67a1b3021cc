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
  };

  explicit Program(std::span<const Expr> roots);

  Reg type(int result) const { return instructions[results[result]].node->type; }
  bool can_overflow() const;
  double cost() const;  // of one element, in float32 additions

  // Defines `void evaluate(const Buffer* in, i64 i, u64& overflow, T0& r0, T1& r1...)`.
  std::string cuda_function() const;

  std::vector<Instruction> instructions;
  std::vector<int> results;
  std::vector<Input> inputs;
};

}  // namespace flowrun
