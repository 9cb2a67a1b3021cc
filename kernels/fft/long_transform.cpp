// A long transform is two rounds of short ones, with a turn of each value's phase and a transpose
// between them. A large prime has no such split, and becomes a convolution, as in chirp.cpp.
#include "kernels/fft/long_transform.hpp"

#include <bit>
#include <cmath>
#include <numbers>

#include "kernels/common/views.hpp"
#include "kernels/fft/fft_step.hpp"
#include "kernels/permute/permute.hpp"

namespace flowrun {
namespace {

int64_t longest_in_a_chunk(const Builder& graph) {
  return std::clamp<int64_t>(graph.site().grain.most / 4, 256, 1 << 30);
}

int64_t divisor_near_root(int64_t size) {
  auto divisor = static_cast<int64_t>(std::sqrt(static_cast<double>(size)));
  while (size % divisor != 0) --divisor;
  return divisor;
}

Stream product(const Stream& in, const Number& factor) {
  return in.with(apply_binary("*", in.value, factor));
}

class LongTransform {
 public:
  LongTransform(Builder& graph, Reg precision, bool inverse)
      : graph_{graph}, precision_{precision}, inverse_{inverse} {}

  // Takes [size, columns], and gives its transform as [columns, size].
  Stream turned(const Stream& in) const {
    constexpr int64_t kWorthASplit = 16;
    const int64_t size = graph_.lengths().guess(in.length);
    const int64_t factor = is_short_transform(graph_, size) ? 1 : divisor_near_root(size);
    if (factor < kWorthASplit && size <= longest_in_a_chunk(graph_)) {
      const auto form = inverse_ ? Transform::Form::inverse : Transform::Form::forward;
      return transform_last_axis(graph_, flipped(in), {form, size, precision_});
    }
    return factor > 1 ? in_two_rounds(in, factor, size / factor) : by_convolution(in, size);
  }

  Stream flipped(const Stream& matrix) const { return permuted(graph_, matrix, {1, 0}); }

 private:
  Stream shaped(const Stream& in, int64_t frames, const Shape& frame) const {
    return reshaped(in, frame, graph_.lengths().fixed(frames));
  }

  // exp(-2πi count / period), or its conjugate. The count is a whole float64.
  Number phase(const Expr& count, int64_t period) const {
    const Expr turns = count * real(1 / static_cast<double>(period), Reg::f64);
    const Expr whole_turn = real((inverse_ ? 2 : -2) * std::numbers::pi, Reg::f64);
    const Expr angle = cast((turns - unary(Op::rint, turns)) * whole_turn, precision_);
    return Number::inexact(unary(Op::cos, angle), unary(Op::sin, angle));
  }

  Stream in_two_rounds(const Stream& in, int64_t first, int64_t second) const {
    const int64_t columns = in.frame[0];
    const Stream once =
        shaped(turned(shaped(in, first, {second * columns})), second, {columns, first});
    const Expr count = cast(coordinate(once.frame, 0), Reg::f64) * coordinate(once.frame, 2);
    const Stream twisted = product(once, phase(count, first * second));
    const Stream twice =
        shaped(turned(shaped(twisted, second, {columns * first})), columns, {first, second});
    return shaped(permuted(graph_, twice, {0, 2, 1}), columns, {first * second});
  }

  Stream by_convolution(const Stream& in, int64_t size) const {
    if (size > UINT32_MAX)
      throw InputError{
          fmt::format("{} has a prime factor above 2^32; set n to a rounder size", size)};
    const auto wide = static_cast<int64_t>(std::bit_ceil<u64>(2 * size - 1));
    const Expr at = coordinate(in.frame, 0);
    const auto chirp = [&](const Expr& place) {
      const Expr k = cast(place, Reg::u64);
      return phase(cast(binary(Op::mod, k * k, integer(2 * size)), Reg::f64), 2 * size);
    };
    const Expr distance = binary(Op::min, at, integer(wide) - at);
    const Number tap = apply_function("conj", std::array{chirp(distance)});
    const Stream taps =
        masked({tap, in.frame, graph_.lengths().fixed(wide)}, distance < integer(size));
    const Stream signal = padded(graph_, product(in, chirp(at)), 0, 0, wide - size);
    const Stream spectrum = product(turned(signal), turned(taps).value);
    const LongTransform back{graph_, precision_, !inverse_};
    const Stream sums = truncated(flipped(back.turned(flipped(spectrum))), in.frame, in.length);
    const Number scale = Number::constant(real(1 / static_cast<double>(wide), Reg::f64));
    return flipped(product(product(sums, chirp(at)), scale));
  }

  Builder& graph_;
  Reg precision_;
  bool inverse_;
};

}  // namespace

// A longer one would leave the caches, and keep only one core busy.
bool is_short_transform(const Builder& graph, int64_t size) {
  return size <= std::min<int64_t>(longest_in_a_chunk(graph), 1 << 20);
}

Stream transform_axis_0(Builder& graph, const Stream& in, bool inverse) {
  const LongTransform transform{graph, in.value.precision, inverse};
  const Stream matrix = reshaped(in, {in.frame_size()}, in.length);
  return reshaped(transform.flipped(transform.turned(matrix)), in.frame, in.length);
}

}  // namespace flowrun
