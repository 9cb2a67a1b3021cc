#include "runtime/io/unpacking.hpp"

#include <fmt/format.h>

#include <array>
#include <cmath>
#include <cstring>
#include <flowrun/errors.hpp>

#include "runtime/base/exact.hpp"
#include "runtime/expr/codec.hpp"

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
class Unpacking::Values {
 public:
  Values(const Unpacking& how, std::string path)
      : path_{std::move(path)},
        swapped_{how.swapped_},
        scale_{static_cast<Float>(how.scale_)},
        offset_{static_cast<Float>(how.offset_)} {
    for (const long double value : how.missing_) {
      const Value rounded = Codec::decode(Codec::encode(static_cast<Value>(value)));
      if (std::isinf(rounded) == std::isinf(value)) missing_.push_back(rounded);
    }
  }

  void operator()(const u8* stored, size_t count, u8* to) const {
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

bool is_fits_scaling(std::string_view name) {
  return name == "BSCALE" || name == "BZERO" || name == "BLANK";
}

Unpacking::Unpacking(DType stored, bool swapped, const CfAttributes& attributes)
    : stored_{stored}, swapped_{swapped} {
  if (const CfAttribute* sign = single(attributes, "_Unsigned"); sign && is_integer(stored)) {
    stored_ =
        dtype_of(sign->numbers[0] != 0 ? Kind::unsigned_int : Kind::signed_int, info(stored).bits);
  }
  const bool is_fits = attributes.contains("BSCALE");
  const CfAttribute* scale = single(attributes, is_fits ? "BSCALE" : "scale_factor");
  const CfAttribute* offset = single(attributes, is_fits ? "BZERO" : "add_offset");
  if (scale != nullptr) scale_ = static_cast<double>(scale->numbers[0]);
  if (offset != nullptr) offset_ = static_cast<double>(offset->numbers[0]);
  result_ = float_for(stored_, scale, offset);
  converts_ = scale != nullptr || offset != nullptr;
  for (const char* name : {"_FillValue", "missing_value", "BLANK"}) {
    if (const CfAttribute* marks = find(attributes, name)) {
      for (const long double value : marks->numbers) add_missing(value, stored);
    }
  }
  const double half_range = std::ldexp(1, info(stored).bits - 1);
  flips_sign_ = is_fits && is_integer(stored) && scale_ == 1 && missing_.empty() &&
                offset_ == (stored == DType::uint8 ? -half_range : half_range);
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
Coordinate Unpacking::coordinate_of(ConstBytes bytes) const {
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
  converter(DType::float64, "a coordinate")(bytes.data(), std::ssize(values),
                                            reinterpret_cast<u8*>(unpacked.data()));
  return {result_, {unpacked.begin(), unpacked.end()}};
}

StoredPart::Convert Unpacking::converter(DType to, const std::string& path) const {
  return with_codec(stored_, [&]<class Codec>(Codec) -> StoredPart::Convert {
    if (result_ == DType::float64) return Values<Codec, f64, f64>{*this, path};
    if (to == DType::float64) return Values<Codec, f32, f64>{*this, path};
    return Values<Codec, f32, f32>{*this, path};
  });
}

UnpackedSource::UnpackedSource(std::shared_ptr<Source> stored, std::vector<Part> parts,
                               int64_t value_bytes)
    : stored_{std::move(stored)}, parts_{std::move(parts)}, value_bytes_{value_bytes} {
  for (const Part& part : parts_) {
    first_values_.push_back(first_values_.back() + part.count);
    first_bytes_.push_back(first_bytes_.back() + part.count * part.item_bytes);
  }
}

// The stored numbers go to the end of the values' room, which those reach only once they are used.
void UnpackedSource::read(int64_t offset, Bytes to) {
  for (int64_t at = offset / value_bytes_; !to.empty();) {
    const size_t k = std::ranges::upper_bound(first_values_, at) - first_values_.begin() - 1;
    const Part& part = parts_[k];
    const int64_t count = std::min(first_values_[k + 1] - at, std::ssize(to) / value_bytes_);
    const Bytes stored = to.first(count * value_bytes_).last(count * part.item_bytes);
    stored_->read(first_bytes_[k] + (at - first_values_[k]) * part.item_bytes, stored);
    if (part.convert) part.convert(stored.data(), count, to.data());
    to = to.subspan(count * value_bytes_);
    at += count;
  }
}

}  // namespace flowrun
