// Many short rows are sorted as one block of tags, each of which has the bits of its row, its key
// and its place, in that order. Rows that are too long for a chunk take two sorts of the whole
// stream.
#include "kernels/sort/rows.hpp"

#include <bit>

#include "kernels/common/lookup.hpp"
#include "kernels/common/records.hpp"
#include "kernels/common/views.hpp"
#include "kernels/permute/permute.hpp"
#include "kernels/sort/sort.hpp"
#include "kernels/sort/sort_step.hpp"

namespace flowrun {
namespace {

Stream as_scalars(Builder& graph, const Stream& in) {
  return reshaped(in, {}, graph.lengths().scaled(in.length, in.frame_size()));
}

// In fewer elements, starting a sort takes longer than the sort.
int64_t worthwhile_block(const Builder& graph) {
  const Builder::Site& site = graph.site();
  return std::min<int64_t>(site.grain.preferred / 2, site.place == Place::cpu ? 128 : 1 << 22);
}

Stream sorted_in_blocks(Builder& graph, const Stream& in, int64_t size, bool descending) {
  const int64_t bytes = bytes_of(in.dtype(), 1);
  const Stream flat = as_scalars(graph, in);
  const sort::Order order{bytes, 0, bytes, coding_of(in.dtype(), descending)};
  Stream out = sort::sorted_blocks(graph, flat, order, {size, size}, flat.length, flat.length);
  out.value.take_kind_of(in.value);
  return reshaped(out, in.frame, in.length);
}

// The keys lie from 0 to 2^32.
Stream places_by_keys(Builder& graph, const Stream& rows, const Expr& keys) {
  const int64_t size = rows.frame[0];
  const int place_bits = std::bit_width<u64>(size - 1);
  const int64_t together = std::max<int64_t>(1, worthwhile_block(graph) / size);
  const auto shifted = [](const Expr& part, int bits) {
    return binary(Op::shift_left, cast(part, Reg::u64), integer(bits));
  };
  Expr tag = shifted(keys, place_bits) | coordinate(rows.frame, 1);
  if (together > 1) tag = tag | shifted(coordinate({together, size}, 1), 32 + place_bits);
  const Stream tags =
      sorted_in_blocks(graph, rows.with(Number::data(DType::uint64, tag)), together * size, false);
  const Expr place = tags.value.re & integer((int64_t{1} << place_bits) - 1);
  return tags.with(Number::data(DType::int64, cast(place, Reg::i64, Bounds{0, size - 1})));
}

// As `sorting_key`, for types of up to 32 bits.
Expr narrow_key(const Number& number, bool descending) {
  const Expr value = number.re;
  if (!is_inexact(number.dtype)) {
    const Bounds limits = bounds_of(number.dtype);
    return descending ? integer(limits.high) - value : value - integer(limits.low);
  }
  const Expr zero = real(0, Reg::f32);
  const Expr bits = bits_as(descending ? zero - value : value + zero, Reg::i32);  // never -0
  const Expr greatest = integer(INT32_MAX);
  const Expr key = binary(Op::bit_xor, bits, binary(Op::shift_right, bits, integer(31)) & greatest);
  return where(is_nan(value), greatest, key) - integer(INT32_MIN);
}

// By key, and then by row, which keeps that order within each.
Stream sorted_long_rows(Builder& graph, const Stream& in, int64_t row, const SortLines& how) {
  const Stream flat = as_scalars(graph, in);
  const Stream places =
      flat.with(Number::data(DType::int64, row > 0 ? coordinate({row}, 1) : index({})));
  const Stream& wanted = how.indices ? places : flat;
  const Fields fields = record_of(wanted, {""}, {wanted});
  std::vector<Stream> keys{sorting_key(flat, how.descending)};
  if (row > 0)
    keys.push_back(flat.with(Number::data(DType::uint64, cast(coordinate({row}, 0), Reg::u64))));
  Stream words =
      sorted(graph, words_of(graph, fields, keys), {1, false, row > 0 ? std::nullopt : how.limit});
  if (row > 0) words = sorted(graph, words, {2});
  Stream out = from_words(graph, words, fields).record->columns[0];
  out.value.dtype = wanted.dtype();
  return out;
}

Stream sorted_rows(Builder& graph, const Stream& rows, const SortLines& how) {
  const int64_t size = rows.frame[0];
  if (!can_sort_in_a_chunk(graph, size))
    return reshaped(sorted_long_rows(graph, rows, size, how), rows.frame, rows.length);
  if (how.indices) return places_in_rows(graph, rows, how.descending);
  if (2 * size > worthwhile_block(graph))
    return sorted_in_blocks(graph, rows, size, how.descending);
  const Stream held = graph.materialize(rows);
  return at_places(graph, held, places_in_rows(graph, held, how.descending));
}

Stream sorted_lines(Builder& graph, const Stream& in, int axis, const SortLines& how) {
  const int last = static_cast<int>(in.frame.size());
  const Stream turned = moved_axis(graph, in, axis, last);
  const int64_t size = turned.frame.back();
  const int count = graph.lengths().scaled(turned.length, turned.frame_size() / size);
  Stream out = sorted_rows(graph, reshaped(turned, {size}, count), how);
  Shape frame = turned.frame;
  frame.back() = std::min(size, how.limit.value_or(size));
  if (frame.back() < size) out = sliced(graph, graph.materialize(out), 1, 0, 1, frame.back());
  return moved_axis(graph, reshaped(out, frame, turned.length), last, axis);
}

Stream sorted_values(Builder& graph, const Stream& in, int axis, const SortLines& how) {
  if (axis == 0 && in.frame_size() == 1) {
    if (!how.indices) return sorted(graph, in, {0, how.descending, how.limit});
    const Stream places = sorted_long_rows(graph, in, 0, how);
    return reshaped(places, in.frame, places.length);
  }
  if (axis == 0 && (how.limit == 0 || graph.lengths().known(in.length) == 0)) {
    return {how.indices ? Number::data(DType::int64, integer(0)) : in.value, in.frame,
            graph.lengths().fixed(0)};
  }
  return sorted_lines(graph, in, axis, how);
}

}  // namespace

bool can_sort_in_a_chunk(const Builder& graph, int64_t size) {
  return size <= std::clamp<int64_t>(graph.site().grain.most, 256, 1 << 30);
}

// Wide keys are sorted by their lower halves, and then by their upper ones.
Stream places_in_rows(Builder& graph, const Stream& rows, bool descending) {
  if (info(rows.dtype()).bits <= 32)
    return places_by_keys(graph, rows, narrow_key(rows.value, descending));
  const Stream keys = graph.materialize(sorting_key(rows, descending));
  const Stream first = places_by_keys(graph, keys, keys.value.re & integer(UINT32_MAX));
  const Stream moved = at_places(graph, keys, first);
  return at_places(
      graph, first,
      places_by_keys(graph, moved, binary(Op::shift_right, moved.value.re, integer(32))));
}

Stream at_places(Builder& graph, const Stream& rows, const Stream& places) {
  const int64_t size = rows.frame_size();
  return places.with(
      looked_up(graph, rows, {{{0, size}, {places.frame_size(), 0}}}, size, places.value.re));
}

Stream sorted_along(Builder& graph, const Stream& in, int axis, const SortLines& how) {
  if (is_complex(in.dtype())) throw InputError{"complex numbers have no order; take abs(x) first"};
  Stream out = sorted_values(graph, in, axis, how);
  if (how.indices) {
    out.value.precision = Reg::f64;
    out.value.resolution = {0, kMaxElements, 1};
  }
  return out;
}

void describe_sorted(const Node& node, int axis, bool indices) {
  node.keep_axes();
  if (!indices) node.result_meta.keep_quantity(node.in().meta);
  if (axis == 0 || node.in().meta.axis(axis).is_time()) node.result_meta.forget_start();
  node.result_meta.set_axis(axis, {});
}

}  // namespace flowrun
