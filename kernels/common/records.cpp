#include "kernels/common/records.hpp"

#include <cmath>

#include "kernels/common/views.hpp"

namespace flowrun {
namespace {

Expr entry_of(Builder& graph, const Stream& in, int64_t k) {
  return graph.view(in, {{{0, in.frame_size()}}, k}, in.length).value.re;
}

// A field of `like`'s type, for each frame of `rows`.
Stream column_like(const Stream& like, const Stream& rows, const Expr& re, const Expr& im) {
  const auto own = [&](const Expr& part) {
    if (!part) return part;
    return is_inexact(like.dtype())
               ? cast(part, register_of(like.dtype()))
               : cast(part, register_of(like.dtype()), bounds_of(like.dtype()));
  };
  Stream column{like.value.with_parts(own(re), own(im)), {}, rows.length, rows.axis};
  column.fused = rows.fused;
  return column;
}

std::vector<Expr> real_parts(const Number& number) {
  return number.im ? std::vector{number.re, number.im} : std::vector{number.re};
}

bool holds_exactly(const Stream& array, const Stream& column) {
  return !is_inexact(array.dtype()) || is_exact_in(column.value, array.value.re->type);
}

// A float16's bits lie in a float32 of this much less, whose exponent then has the same bias.
constexpr double kHalfScale = 0x1p112;

// The bits that a real value is stored as, in the low end of a uint64.
Expr stored_bits(const Expr& value, DType dtype) {
  if (!is_inexact(dtype)) return cast(value, Reg::u64);
  // As in an array, every NaN is stored alike.
  const auto bits_of = [](const Expr& e) {
    return bits_as(where(is_nan(e), real(NAN, e->type), e),
                   e->type == Reg::f64 ? Reg::u64 : Reg::i32);
  };
  if (dtype != DType::float16) return cast(bits_of(value), Reg::u64);
  const Expr bits = bits_of(value * real(1 / kHalfScale, Reg::f32));
  const Expr size = binary(Op::shift_right, bits, integer(13)) & integer(0x7fff);
  return cast(size | (binary(Op::shift_right, bits, integer(16)) & integer(0x8000)), Reg::u64);
}

class PlainOrRefused final : public SerialHostStage {
 public:
  PlainOrRefused(std::vector<RecordField> fields, std::function<void(const std::string&)> refuse)
      : fields_{std::move(fields)}, refuse_{std::move(refuse)} {}

  bool can_resume() const override { return true; }
  void archive(Archive& archive) override { archive(row_); }
  bool rewind() override {
    row_.clear();
    return true;
  }
  void put(ConstBytes from, Store&) override { row_.insert(row_.end(), from.begin(), from.end()); }
  void end(Store& to) override {
    if (const auto rounded = turn_into_floats(fields_, row_.data())) refuse_(*rounded);
    to.append(row_);
  }

 private:
  std::vector<RecordField> fields_;
  std::function<void(const std::string&)> refuse_;
  std::vector<u8> row_;
};

}  // namespace

Expr stored_value(const Expr& bits, DType dtype) {
  const int width = info(dtype).bits / parts_of(dtype);
  if (dtype == DType::float16) {
    const Expr half = cast(bits, Reg::i32, Bounds{0, 0xffff});
    const Expr size = binary(Op::shift_left, half & integer(0x7fff), integer(13));
    const Expr value =
        where(size < integer(0x7c00 << 13), bits_as(size, Reg::f32) * real(kHalfScale, Reg::f32),
              bits_as(size | integer(0x7f800000), Reg::f32));
    return where(half < integer(0x8000), value, -value);
  }
  if (is_inexact(dtype))
    return width == 64 ? bits_as(bits, Reg::f64) : bits_as(cast(bits, Reg::i32), Reg::f32);
  if (info(dtype).kind != Kind::signed_int || width == 64)
    return cast(bits, register_of(dtype), bounds_of(dtype));
  const Expr sign = integer(Int128{1} << (width - 1));
  return cast(binary(Op::bit_xor, bits, sign) - sign, register_of(dtype), bounds_of(dtype));
}

// The result is an expression that computes every input at each place and keeps one.
Stream stacked(Builder& graph, std::span<const Stream> inputs) {
  constexpr double kWorthABuffer = 4;
  Access view = Access::dense(inputs[0].frame);
  view.axes.push_back({std::ssize(inputs), 0});
  Stream out{{}, view.frame(), inputs[0].length, inputs[0].axis};
  for (const Stream& in : inputs) {
    out.length = graph.lengths().joined(out.length, in.length);
    out.axis = std::min(out.axis, in.axis);
  }
  const Expr place = coordinate(out.frame, static_cast<int>(out.frame.size()));
  for (int k = 0; const Stream& in : inputs) {
    const bool costly = Program{std::array{in.value.re, in.value.im}}.cost() > kWorthABuffer;
    const Stream spread = graph.view(costly ? graph.materialize(in) : in, view, out.length);
    out.value = k == 0 ? spread.value : chosen(equal(place, integer(k)), spread.value, out.value);
    out.fused.insert(spread.fused.begin(), spread.fused.end());
    ++k;
  }
  return out;
}

Fields record_of(const Stream& array, std::vector<std::string> names, std::vector<Stream> columns) {
  Fields record;
  for (size_t k = 0; k < columns.size(); ++k) {
    Stream column = columns[k].with(columns[k].value);
    column.length = array.length;
    column.axis = array.axis;
    // No file or host has a structure with bfloat16 in it.
    if (column.dtype() == DType::bfloat16) column.value.dtype = DType::float32;
    record.is_plain = record.is_plain && holds_exactly(array, column);
    record.layout.push_back({std::move(names[k]), column.dtype(), record.bytes});
    record.bytes += bytes_of(column.dtype(), 1);
    record.columns.push_back(std::move(column));
  }
  return record;
}

Stream as_record(Builder& graph, std::vector<std::string> names, std::vector<Stream> columns) {
  Stream out = stacked(graph, columns);
  out.record = std::make_shared<Fields>(record_of(out, std::move(names), std::move(columns)));
  return out;
}

Stream words_of(Builder& graph, const Fields& record, std::vector<Stream> after) {
  std::vector<Stream> words;
  for (const Stream& column : record.columns) {
    for (const Expr& part : real_parts(column.value)) {
      const Expr word =
          is_float(part->type) ? bits_as(cast(part, Reg::f64), Reg::u64) : cast(part, Reg::u64);
      words.push_back(column.with(Number::data(DType::uint64, word)));
    }
  }
  std::ranges::move(after, std::back_inserter(words));
  return stacked(graph, words);
}

Stream from_words(Builder& graph, const Stream& words, const Fields& like) {
  std::vector<Stream> columns;
  int64_t next = 0;
  for (const Stream& old : like.columns) {
    const auto take = [&] {
      const Expr word = entry_of(graph, words, next++);
      return is_inexact(old.dtype()) ? bits_as(word, Reg::f64) : word;
    };
    const Expr re = take();
    columns.push_back(column_like(old, words, re, is_complex(old.dtype()) ? take() : Expr{}));
  }
  return as_record(graph, like.names(), std::move(columns));
}

Stream sorting_key(const Stream& column, bool descending) {
  const Expr top = integer(Int128{1} << 63);
  const Expr all = integer(bounds_of(DType::uint64).high);
  const Expr value = column.value.re;
  Expr key = cast(value, Reg::u64);
  if (is_inexact(column.dtype())) {
    const Expr bits = bits_as(cast(value, Reg::f64) + real(0, Reg::f64), Reg::u64);  // not -0
    key = binary(Op::bit_xor, bits, where(bits < top, top, all));
  } else if (column.dtype() != DType::uint64) {
    key = binary(Op::bit_xor, key, top);
  }
  if (descending) key = binary(Op::bit_xor, key, all);
  if (is_inexact(column.dtype())) key = where(is_nan(value), all, key);
  return column.with(Number::data(DType::uint64, key));
}

Stream moving_frames(Builder& graph, const Stream& in,
                     const std::function<Stream(const Stream&)>& operation) {
  if (!in.record) return operation(in);
  if (!in.record->is_plain)
    return from_words(graph, operation(words_of(graph, *in.record)), *in.record);
  Stream out = operation(in);
  const auto record = std::make_shared<Fields>(*in.record);
  for (int64_t k = 0; Stream & column : record->columns) {
    const Number entry = graph.view(out, {{{0, out.frame_size()}}, k++}, out.length).value;
    column = column_like(column, out, entry.re, is_complex(column.dtype()) ? entry.im : Expr{});
  }
  out.record = record;
  return out;
}

// Its elements are the widest integers that every field is made of.
Stream packed_record(Builder& graph, const Fields& record) {
  int bits = 64;
  for (const RecordField& field : record.layout)
    bits = std::min(bits, info(field.dtype).bits / parts_of(field.dtype));
  const DType unit = dtype_of(Kind::unsigned_int, bits);
  std::vector<Stream> units;
  for (const Stream& column : record.columns) {
    for (const Expr& part : real_parts(column.value)) {
      const Expr stored = stored_bits(part, column.dtype());
      const int width = info(column.dtype()).bits / parts_of(column.dtype());
      for (int low = 0; low < width; low += bits) {
        const Expr own =
            binary(Op::shift_right, stored, integer(low)) & integer(bounds_of(unit).high);
        units.push_back(
            column.with(Number::data(unit, cast(own, register_of(unit), bounds_of(unit)))));
      }
    }
  }
  return stacked(graph, units);
}

Stream unpacked_record(Builder& graph, const Stream& bytes, std::span<const RecordField> fields) {
  std::vector<std::string> names;
  std::vector<Stream> columns;
  for (const RecordField& field : fields) {
    const int64_t size = bytes_of(field.dtype, 1) / parts_of(field.dtype);
    const auto part = [&](int64_t first) {
      Expr bits = cast(integer(0), Reg::u64);
      for (int64_t k = 0; k < size; ++k) {
        const Expr byte = entry_of(graph, bytes, first + (field.swapped ? size - 1 - k : k));
        bits = bits | binary(Op::shift_left, cast(byte, Reg::u64), integer(8 * k));
      }
      return stored_value(bits, field.dtype);
    };
    const Expr im = is_complex(field.dtype) ? part(field.offset + size) : Expr{};
    names.push_back(field.name);
    columns.push_back(
        {Number::data(field.dtype, part(field.offset), im), {}, bytes.length, bytes.axis});
  }
  return as_record(graph, std::move(names), std::move(columns));
}

Stream as_plain_array(Builder& graph, const Stream& in, const std::string& destination) {
  if (!in.record || in.record->is_plain) return in;
  const Fields& record = *in.record;
  const auto refuse = [=, type = name_of(in.dtype())](const std::string& field) {
    throw InputError{fmt::format(
        "{0} has one type, and {1} would round the record's field '{2}'; write .npy, .csv or "
        ".json, or set dtype: {1} to round it",
        destination, type, field)};
  };
  if (has_extremes(record.layout)) {
    Stream out = graph.through_host(words_of(graph, record),
                                    std::make_shared<PlainOrRefused>(record.layout, refuse),
                                    {DType::float64, in.frame, in.length});
    out.axis = in.axis;
    return out;
  }
  for (size_t k = 0; k < record.layout.size(); ++k) {
    if (!holds_exactly(in, record.columns[k])) refuse(record.layout[k].name);
  }
  return in;
}

}  // namespace flowrun
