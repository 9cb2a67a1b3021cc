#include "runtime/base/dimension.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <span>

#include "runtime/base/exact.hpp"
#include "runtime/base/voxels.hpp"

namespace flowrun {
namespace {

bool holds(DType dtype, long double value) {
  if (dtype == DType::float32) return std::isnan(value) || static_cast<float>(value) == value;
  return dtype == DType::float64 || (is_integer(dtype) && integer_holds(dtype, value));
}

// What describes the range or the spacing of the old values isn't true of the new.
std::shared_ptr<Coordinate> emptied(const Coordinate& old, double stretch) {
  auto fresh = std::make_shared<Coordinate>(Coordinate{old.dtype});
  for (const char* name :
       {"units", "calendar", "long_name", "standard_name", "axis", "positive", "placed_by",
        kCellAngleNames[0], kCellAngleNames[1], kCellAngleNames[2]}) {
    if (old.attributes.contains(name)) fresh->attributes[name] = old.attributes.at(name);
  }
  if (voxel_size(&old) > 0) fresh->attributes[kVoxelSize] = voxel_size(&old) * stretch;
  return fresh;
}

}  // namespace

std::string Coordinate::text(const std::string& attribute) const {
  const auto found = attributes.find(attribute);
  const auto* text = found == attributes.end() ? nullptr : std::get_if<std::string>(&found->second);
  return text != nullptr ? *text : "";
}

void Coordinate::widen() {
  const auto holds_all = [&](DType type) {
    return std::ranges::all_of(values, [&](long double value) { return holds(type, value); });
  };
  if (holds_all(dtype)) return;
  dtype = info(dtype).kind != Kind::real && holds_all(DType::int64) ? DType::int64 : DType::float64;
}

Dimension Dimension::sliced(double first, double step, std::optional<int64_t> count) const {
  if (!coordinate || std::isnan(first) || step != std::floor(step)) return {name};
  const auto size = static_cast<double>(coordinate->values.size());
  if (first == 0 && step == 1 && (!count || static_cast<double>(*count) >= size)) return *this;
  const std::shared_ptr<Coordinate> kept = emptied(*coordinate, std::abs(step));
  for (int64_t k = 0; !count || k < *count; ++k) {
    const double at = first + static_cast<double>(k) * step;
    if (std::isnan(at) || at < 0 || at >= size) break;
    kept->values.push_back(coordinate->values[static_cast<size_t>(at)]);
  }
  return {name, kept};
}

Dimension Dimension::coarsened(int64_t every) const {
  if (!coordinate) return *this;
  const std::shared_ptr<Coordinate> means = emptied(
      *coordinate, static_cast<double>(std::min<int64_t>(every, std::ssize(coordinate->values))));
  for (std::span rest{coordinate->values}; !rest.empty();) {
    const std::span run = rest.first(std::min<size_t>(every, rest.size()));
    means->values.push_back(std::reduce(run.begin(), run.end()) / run.size());
    rest = rest.subspan(run.size());
  }
  means->widen();
  return {name, means};
}

bool are_alike(const Coordinate& a, const Coordinate& b) {
  const bool is_single =
      a.dtype != b.dtype && (a.dtype == DType::float32 || b.dtype == DType::float32);
  const auto same = [&](long double x, long double y) {
    return x == y || (std::isnan(x) && std::isnan(y)) ||
           (is_single && static_cast<float>(x) == static_cast<float>(y));
  };
  return &a == &b ||
         (a.text("units") == b.text("units") && a.text("calendar") == b.text("calendar") &&
          std::ranges::equal(a.values, b.values, same));
}

}  // namespace flowrun
