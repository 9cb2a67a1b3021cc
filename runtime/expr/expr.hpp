#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "runtime/expr/access.hpp"
#include "runtime/expr/operators.hpp"

namespace flowrun {

// The values an integer expression can take, both ends included.
struct Bounds {
  Int128 low = 0;
  Int128 high = 0;

  bool within(Bounds other) const { return low >= other.low && high <= other.high; }
};
Bounds bounds_of(DType integer_type);

// Where a load finds its scalars.
struct Load {
  int value = -1;  // the graph's buffer
  DType dtype = DType::uint8;
  int part = 0;  // of a complex element
  bool swapped = false;
  bool guarded = false;  // gives zero outside the stream

  auto operator<=>(const Load&) const = default;
};

struct ExprNode;

// One real scalar for each flat index of a stream. Expressions are immutable and share nodes.
// Constructors fold constants, and use 32 bits and skip overflow checks where bounds allow.
class Expr {
 public:
  Expr() = default;
  explicit Expr(ExprNode node);

  const ExprNode* operator->() const { return node_.get(); }
  const ExprNode* get() const { return node_.get(); }
  explicit operator bool() const { return node_ != nullptr; }

 private:
  std::shared_ptr<const ExprNode> node_;
};

struct ExprNode {
  Op op;
  Reg type;
  std::vector<Expr> args{};
  Bounds bounds{};         // of integers and truth values
  std::uint64_t bits = 0;  // of a constant; or the `span` of a lookup
  Access access{};         // of an index, a load or a lookup
  Load load{};
  // Of the whole expression, were no node shared. Floats, since that may double at each level.
  float terms = 1;
  float loads = 0;
};

Expr integer(Int128 value);
Expr truth(bool value);
Expr real(double value, Reg type);
Expr index(const Access& access);
Expr load(const Load& from, const Access& access = {});
// Loads the element `offset` after first.at(index). It never strays beyond `span` elements from
// there, whatever the offset is.
Expr lookup(const Load& from, const Access& first, int64_t span, const Expr& offset);
// An index into `size` entries, counted from the end if negative. One out of range fails the job.
Expr checked_index(const Expr& at, int64_t size);

std::optional<double> constant_value(const Expr& e);

// A float turned into an integer must lie within `bounds`, or else within the type.
Expr cast(const Expr& e, Reg to, std::optional<Bounds> bounds = {});
// The same bits as a type of equal size.
Expr bits_as(const Expr& e, Reg to);
Expr unary(Op op, const Expr& a);
Expr binary(Op op, const Expr& a, const Expr& b);
Expr where(const Expr& test, const Expr& a, const Expr& b);

inline Expr operator+(const Expr& a, const Expr& b) { return binary(Op::add, a, b); }
inline Expr operator-(const Expr& a, const Expr& b) { return binary(Op::sub, a, b); }
inline Expr operator*(const Expr& a, const Expr& b) { return binary(Op::mul, a, b); }
inline Expr operator/(const Expr& a, const Expr& b) { return binary(Op::div, a, b); }
inline Expr operator&(const Expr& a, const Expr& b) { return binary(Op::bit_and, a, b); }
inline Expr operator|(const Expr& a, const Expr& b) { return binary(Op::bit_or, a, b); }
inline Expr operator<(const Expr& a, const Expr& b) { return binary(Op::less, a, b); }
inline Expr operator<=(const Expr& a, const Expr& b) { return binary(Op::less_equal, a, b); }
inline Expr operator~(const Expr& test) { return binary(Op::bit_xor, test, truth(true)); }
inline Expr operator-(const Expr& a) {
  return is_float(a->type) ? unary(Op::neg, a) : integer(0) - a;
}
inline Expr equal(const Expr& a, const Expr& b) { return binary(Op::equal, a, b); }
inline Expr is_nan(const Expr& a) { return binary(Op::not_equal, a, a); }

// `roots` with each load and index as `change` leaves it, or nothing if that ever returns false.
// Nor is there a result if they look something up in a stream, which ties them to their places.
std::optional<std::vector<Expr>> with_leaves(std::span<const Expr> roots,
                                             const std::function<bool(ExprNode&)>& change);

// `roots` evaluated at view.at(index), or nothing if a leaf's strides can't express that.
// With `guarded`, loads give zero outside their stream.
std::optional<std::vector<Expr>> seen_through(std::span<const Expr> roots, const Access& view,
                                              bool guarded);

}  // namespace flowrun
