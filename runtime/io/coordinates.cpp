#include "runtime/io/coordinates.hpp"

#include <mutex>

#include "runtime/base/exact.hpp"

namespace flowrun {
namespace {

// Else each of ten thousand daily files would hold its own latitudes.
std::shared_ptr<const Coordinate> shared(const std::string& name, Coordinate own) {
  static std::mutex mutex;
  static std::map<std::string, std::weak_ptr<const Coordinate>> latest;
  const std::scoped_lock held{mutex};
  std::erase_if(latest, [](const auto& entry) { return entry.second.expired(); });
  std::shared_ptr<const Coordinate> known = latest[name].lock();
  if (!known || std::tie(known->dtype, known->values, known->attributes) !=
                    std::tie(own.dtype, own.values, own.attributes))
    latest[name] = known = std::make_shared<const Coordinate>(std::move(own));
  return known;
}

}  // namespace

bool can_label(DType dtype, const Shape& shape, int64_t size) {
  const bool is_real = dtype == DType::float32 || dtype == DType::float64 || is_integer(dtype);
  return is_real && shape.size() == 1 && shape[0] >= size && shape[0] <= Coordinate::kLongest;
}

Dimension labelled_dimension(std::string name, const Unpacking& how, std::vector<u8> bytes,
                             MetaEntries attributes) {
  Coordinate coordinate = how.coordinate_of(bytes);
  const bool was_packed = attributes.contains("scale_factor") || attributes.contains("add_offset");
  std::erase_if(attributes, [&](const auto& attribute) {
    const std::string& key = attribute.first;
    // These two name arrays that don't travel with it.
    return is_cf_attribute(key) || key == "bounds" || key == "climatology" ||
           (was_packed && key.starts_with("valid_"));
  });
  coordinate.attributes = std::move(attributes);
  std::shared_ptr<const Coordinate> copy = shared(name, std::move(coordinate));
  return {std::move(name), std::move(copy)};
}

}  // namespace flowrun
