// Finds where float32 is too coarse for an expression, by carrying the range and the spacing of
// its operands through it. docs/numbers.md gives the rule.
#pragma once

#include <map>

#include "runtime/expr/number.hpp"

namespace flowrun {

class ResolutionProbe {
 public:
  // A number of the same type that stands for an operand in the expression to be examined. Unlike
  // the operand, it doesn't depend on what was fused into it. Equal `source`s are the same data.
  Number stand_in(const Number& operand, int source);

  // Of an expression that was built from stand-ins.
  Resolution examine(const Number& result);
  // Whether some part of it loses too much in float32.
  bool needs_float64() const { return needs_float64_; }

 private:
  struct Part : Resolution {
    int source = -1;        // if it varies with only that one
    bool is_fresh = false;  // it comes from integers, and was rounded only within this expression
  };

  Part part_of(const Expr& e);
  bool is_from_fresh(const Expr& e);
  Part derive(const Expr& e);
  Part power_of(const Part& exponent, double log_of_base, bool is_narrow);
  Part sum_of(const Expr& e);
  Part choice_of(const Expr& a, const Expr& b);

  std::map<int, Resolution> sources_;
  std::map<const ExprNode*, Part> parts_;
  bool needs_float64_ = false;
};

}  // namespace flowrun
