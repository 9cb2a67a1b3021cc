#include "runtime/io/unpacking.hpp"

#include <fmt/format.h>

#include <array>
#include <cmath>
#include <cstring>
#include <flowrun/errors.hpp>

#include "runtime/base/exact.hpp"
#include "runtime/expr/codec.hpp"
#include "runtime/io/table_source.hpp"

namespace flowrun {
namespace {

constexpr const char* kAdvice = "set unpack: false to read the numbers as they are stored";

const CfAttribute* find(const CfAttributes& attributes, const char* name) {
  const auto found = attributes.find(name);
  return found == attributes.end() ? nullptr : &found->second;
}

const CfAttribute* single(const CfAttributes& attributes, const char* name) {
  const CfAttribute* found = find(attributes, name);
  if (found == nullptr || found->numbers.size() == 1) return found;
  throw InputError{fmt::format("its {} is {} numbers; {}", name, found->numbers.size(), kAdvice)};
}

// xarray's choice, except that what float32 can't hold is never narrowed to it.
DType float_for(DType stored, const CfAttribute* scale, const CfAttribute* offset) {
  const bool is_narrow = info(stored).bits <= 16 || stored == DType::float32;
  const bool asks_for_more = scale == nullptr
                                 ? offset != nullptr
                                 : !scale->is_float32 || (offset != nullptr && !offset->is_float32);
  return is_narrow && !asks_for_more ? DType::float32 : DType::float64;
}

template <class Visit>
auto with_codec(DType dtype, Visit visit) {
  switch (dtype) {
    case DType::int8:
      return visit(codec::int8{});
    case DType::int16:
      return visit(codec::int16{});
    case DType::int32:
      return visit(codec::int32{});
    case DType::int64:
      return visit(codec::int64{});
    case DType::uint16:
      return visit(codec::uint16{});
    case DType::uint32:
      return visit(codec::uint32{});
    case DType::uint64:
      return visit(codec::uint64{});
    case DType::float16:
      return visit(codec::float16{});
    case DType::float32:
      return visit(codec::float32{});
    case DType::float64:
      return visit(codec::float64{});
    default:
      return visit(codec::uint8{});
  }
}

}  // namespace

template <class Codec, class Float, class Out>
class Unpacking::Values final : public Source {
 public:
  Values(const Unpacking& how, std::shared_ptr<Source> bytes, std::string path)
      : bytes_{std::move(bytes)},
        path_{std::move(path)},
        swapped_{how.swapped_},
        scale_{static_cast<Float>(how.scale_)},
        offset_{static_cast<Float>(how.offset_)} {
    for (const long double value : how.missing_) {
      const Value rounded = Codec::decode(Codec::encode(static_cast<Value>(value)));
      if (std::isinf(rounded) == std::isinf(value)) missing_.push_back(rounded);
    }
  }

  // The stored numbers go to the end of `to`, which the values reach only once those are used.
  void read(int64_t offset, Bytes to) override {
    const size_t count = to.size() / sizeof(Out);
    const Bytes stored = to.last(count * sizeof(Raw));
    bytes_->read(offset / sizeof(Out) * sizeof(Raw), stored);
    std::array<Raw, kBlock> raw;
    std::array<Out, kBlock> values;
    for (size_t done = 0; done < count; done += kBlock) {
      const size_t size = std::min(kBlock, count - done);
      std::memcpy(raw.data(), &stored[done * sizeof(Raw)], size * sizeof(Raw));
      convert({raw.data(), size}, values.data());
      std::memcpy(&to[done * sizeof(Out)], values.data(), size * sizeof(Out));
    }
  }

 private:
  using Raw = typename Codec::Raw;
  using Value = typename Codec::Value;
  static constexpr size_t kBlock = 1024;

  void convert(std::span<Raw> raw, Out* __restrict values) const {
    if (swapped_) std::ranges::transform(raw, raw.begin(), codec::swapped<Raw>);
    for (size_t k = 0; k < raw.size(); ++k)
      values[k] = static_cast<Float>(Codec::decode(raw[k])) * scale_ + offset_;
    for (const Value missing : missing_) {
      for (size_t k = 0; k < raw.size(); ++k)
        values[k] = Codec::decode(raw[k]) == missing ? Out{NAN} : values[k];
    }
    if constexpr (std::is_integral_v<Raw> && sizeof(Raw) == 8) {
      for (size_t k = 0; k < raw.size(); ++k) {
        if (static_cast<long double>(raw[k]) == static_cast<Float>(raw[k]) || std::isnan(values[k]))
          continue;
        throw InputError{fmt::format("can't unpack '{}': float64 can't hold the integer {}; {}",
                                     path_, raw[k], kAdvice)};
      }
    }
  }

  std::shared_ptr<Source> bytes_;
  std::string path_;
  bool swapped_;
  Float scale_;
  Float offset_;
  std::vector<Value> missing_;
};

bool is_cf_attribute(std::string_view name) {
  return name == "scale_factor" || name == "add_offset" || name == "_FillValue" ||
         name == "missing_value" || name == "_Unsigned";
}

Unpacking::Unpacking(DType stored, bool swapped, const CfAttributes& attributes)
    : stored_{stored}, swapped_{swapped} {
  if (const CfAttribute* sign = single(attributes, "_Unsigned"); sign && is_integer(stored)) {
    stored_ =
        dtype_of(sign->numbers[0] != 0 ? Kind::unsigned_int : Kind::signed_int, info(stored).bits);
  }
  const CfAttribute* scale = single(attributes, "scale_factor");
  const CfAttribute* offset = single(attributes, "add_offset");
  if (scale != nullptr) scale_ = static_cast<double>(scale->numbers[0]);
  if (offset != nullptr) offset_ = static_cast<double>(offset->numbers[0]);
  result_ = float_for(stored_, scale, offset);
  converts_ = scale != nullptr || offset != nullptr;
  for (const char* name : {"_FillValue", "missing_value"}) {
    if (const CfAttribute* marks = find(attributes, name)) {
      for (const long double value : marks->numbers) add_missing(value, stored);
    }
  }
}

// A mark that no element can equal still makes the array one of floats, as in xarray.
void Unpacking::add_missing(long double value, DType declared) {
  if (std::isnan(value)) return;
  converts_ = true;
  if (is_inexact(stored_) || integer_holds(stored_, value)) {
    missing_.push_back(value);
  } else if (stored_ == DType::uint64 && value == 0x1p64L) {
    // NetCDF's mark or the type's limit, after a trip through float64.
    missing_.insert(missing_.end(), {value - 2, value - 1});
  } else if (integer_holds(declared, value)) {
    missing_.push_back(value - std::copysign(std::ldexp(1.0L, info(declared).bits), value));
  }
}

// Marks that no entry has don't make floats of a coordinate, whose times may need all 64 bits.
Coordinate Unpacking::coordinate_of(std::vector<u8> bytes) const {
  Coordinate coordinate{stored_};
  with_codec(stored_, [&]<class Codec>(Codec) {
    typename Codec::Raw raw;
    for (size_t at = 0; at < bytes.size(); at += sizeof raw) {
      std::memcpy(&raw, &bytes[at], sizeof raw);
      coordinate.values.push_back(Codec::decode(swapped_ ? codec::swapped(raw) : raw));
    }
  });
  std::vector<long double>& values = coordinate.values;
  const bool is_marked = std::ranges::find_first_of(values, missing_) != values.end();
  if (values.empty() || (scale_ == 1 && offset_ == 0 && !is_marked)) return coordinate;
  std::vector<double> unpacked(values.size());
  values_of(std::make_shared<TableSource>(std::move(bytes)), DType::float64, "a coordinate")
      ->read(0, {reinterpret_cast<u8*>(unpacked.data()), unpacked.size() * sizeof(double)});
  return {result_, {unpacked.begin(), unpacked.end()}};
}

std::shared_ptr<Source> Unpacking::values_of(std::shared_ptr<Source> bytes, DType to,
                                             const std::string& path) const {
  return with_codec(stored_, [&]<class Codec>(Codec) -> std::shared_ptr<Source> {
    if (result_ == DType::float64)
      return std::make_shared<Values<Codec, f64, f64>>(*this, bytes, path);
    if (to == DType::float64) return std::make_shared<Values<Codec, f32, f64>>(*this, bytes, path);
    return std::make_shared<Values<Codec, f32, f32>>(*this, bytes, path);
  });
}

}  // namespace flowrun
