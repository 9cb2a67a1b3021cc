#pragma once

#include <complex>
#include <cstddef>
#include <cstdint>
#include <flowrun/errors.hpp>
#include <memory>
#include <ranges>
#include <span>
#include <string>
#include <type_traits>
#include <vector>

#pragma GCC visibility push(default)
namespace flowrun {

/// NumPy's name for a C++ type.
template <class T>
std::string dtype_name() {
  const std::string bits = std::to_string(8 * sizeof(T));
  if constexpr (std::is_same_v<T, bool>) {
    return "bool";
  } else if constexpr (std::is_same_v<T, std::byte>) {
    return "bytes";
  } else if constexpr (std::is_arithmetic_v<T>) {
    return (std::is_floating_point_v<T> ? "float" : std::is_signed_v<T> ? "int" : "uint") + bits;
  } else {
    static_assert(std::is_same_v<T, std::complex<typename T::value_type>>);
    return "complex" + bits;
  }
}

/// Pinned host memory is recognised without being declared.
enum class Space { host, device };

/// An array in C order. Its first axis is the stream's.
struct Array {
  void* data = nullptr;
  std::string dtype;  ///< NumPy's name, or "bytes" for input whose node says what they hold
  std::vector<std::int64_t> shape;
  Space space = Space::host;
  std::vector<std::int64_t> strides{};  ///< in elements; if given, they are checked to be C's
  bool read_only = false;
  std::vector<std::string> fields{};  ///< names for the entries of a record, such as `stats` gives
  std::shared_ptr<void> owner{};      ///< keeps `data` alive; without it, the caller does
  /// Each field's own type. `dtype` holds them all exactly, unless it is uint8: then the last axis
  /// is the bytes of a structure of the fields, without gaps.
  std::vector<std::string> field_dtypes{};

  /// A view of a vector, span or the like. Without a shape, it has one axis.
  template <std::ranges::contiguous_range Values>
    requires std::ranges::borrowed_range<Values>
  static Array of(Values&& values, std::vector<std::int64_t> shape = {}) {
    using Element = std::remove_pointer_t<decltype(std::ranges::data(values))>;
    using T = std::remove_const_t<Element>;
    if (shape.empty()) shape = {std::ranges::ssize(values)};
    Array array{const_cast<T*>(std::ranges::data(values)), dtype_name<T>(), std::move(shape)};
    array.read_only = std::is_const_v<Element>;
    if (array.size() != std::ranges::ssize(values))
      throw InputError{"the shape doesn't match the number of values"};
    return array;
  }

  std::int64_t size() const;
  std::int64_t bytes() const;

  template <class T>
  std::span<T> as() const {
    const std::string wanted = dtype_name<std::remove_const_t<T>>();
    if (dtype != wanted) throw InputError{"the array holds " + dtype + ", not " + wanted};
    return {static_cast<T*>(data), static_cast<std::size_t>(size())};
  }
};

}  // namespace flowrun
#pragma GCC visibility pop
