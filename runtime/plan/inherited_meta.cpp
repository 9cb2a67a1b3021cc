#include "runtime/plan/inherited_meta.hpp"

#include <algorithm>
#include <cmath>
#include "runtime/base/voxels.hpp"

namespace flowrun {
namespace {

const Stream& leading(std::span<const Stream> inputs) {
  return *std::ranges::min_element(inputs, {}, &Stream::axis);
}

size_t rank_of(const Stream& stream) {
  return stream.frame.size() + (stream.axis == StreamAxis::absent ? 0 : 1);
}

// The frequencies that an axis covers.
struct Band {
  size_t axis;
  double middle;
  double width;

  bool is_like(const Band& other) const {
    const double rounding = 1e-9 * width + 1e-14 * std::abs(middle);
    return std::abs(middle - other.middle) <= rounding && std::abs(width - other.width) <= rounding;
  }
};

std::optional<int64_t> size_of(const Stream& stream, size_t axis, const Lengths& lengths) {
  const size_t from_end = rank_of(stream) - axis;
  return from_end <= stream.frame.size() ? stream.frame[stream.frame.size() - from_end]
                                         : lengths.known(stream.length);
}

std::vector<Band> bands_of(const Stream& stream, const Lengths& lengths) {
  std::vector<Band> bands;
  const size_t rank = rank_of(stream);
  for (size_t axis = 0; axis < rank; ++axis) {
    if (!stream.meta.axis(axis).is_frequency()) continue;
    const Scale scale = stream.meta.axis(axis).in(Scale::Unit::hertz);
    const auto size = static_cast<double>(size_of(stream, axis, lengths).value_or(0));
    bands.push_back(
        {axis, scale.start + (size - 1) / 2 * scale.step(), std::abs(size * scale.step())});
  }
  return bands;
}

// A centre frequency is that of a complex signal, or of the whole of its spectrum.
bool keeps_tuning(const Stream& in, const Stream& result, const Lengths& lengths) {
  const std::vector<Band> after = bands_of(result, lengths);
  if (after.empty() && in.value.im && !result.value.im) return false;
  return std::ranges::all_of(bands_of(in, lengths), [&](const Band& band) {
    const bool is_time_again =
        rank_of(result) == rank_of(in) && result.meta.axis(band.axis).is_time();
    return is_time_again ||
           std::ranges::any_of(after, [&](const Band& other) { return band.is_like(other); });
  });
}

void drop_contradicted(Metadata& meta, const Metadata& other) {
  for (const auto& [name, value] : other.facts) {
    const auto own = meta.facts.find(name);
    if (own == meta.facts.end() || own->second == value) continue;
    if (number_in(value) && number_in(value) == number_in(own->second)) continue;
    if (name == "tstart" || name == "datetime") meta.forget_start();
    if (name == "center_frequency") meta.forget_tuning();
    meta.facts.erase(name);
  }
}

// Channels that combine two different bands lie in neither.
void drop_mixed_bands(Stream& result, const Stream& other, const Lengths& lengths) {
  for (const Band& own : bands_of(result, lengths)) {
    for (const Band& band : bands_of(other, lengths)) {
      const bool are_known = std::isfinite(own.middle) && std::isfinite(band.middle);
      if (band.axis == own.axis && are_known && !own.is_like(band))
        result.meta.set_axis(own.axis, {});
    }
  }
}

// The frequency of a series of scalars holds while it is still such a series.
void settle_lone_channel(const Stream& in, Stream& result) {
  if (rank_of(in) != 1 || !in.meta.axis(1).is_frequency()) return;
  if (rank_of(result) == 1 && result.meta.axis(0).is_time()) {
    result.meta.set_axis(1, in.meta.axis(1));
  } else if (result.meta.axis(1).is_frequency()) {
    result.meta.set_axis(1, {});
  }
}

// Entries that are combined with those of other places lie at neither.
void drop_mixed_labels(Stream& result, const Stream& other) {
  for (size_t axis = 0; axis < result.meta.axes.size(); ++axis) {
    Dimension& own = result.meta.axes[axis].dimension;
    const std::string opposite = other.meta.axis(axis).dimension.name;
    const bool lines_up = other.frame == result.frame && other.axis == result.axis;
    if (lines_up && !opposite.empty() && opposite != own.name) own = {};
    for (const Scale& theirs : other.meta.axes) {
      const auto& [name, coordinate] = theirs.dimension;
      if (name != own.name || !coordinate || !own.coordinate) continue;
      const bool is_part_of_grid = voxel_size(own.coordinate.get()) > 0 &&
                                   coordinate->values.size() < own.coordinate->values.size();
      if (!is_part_of_grid && !are_alike(*coordinate, *own.coordinate)) own.coordinate = nullptr;
    }
  }
}

// An op that drops the end of an axis needn't say so. A name that two axes have means neither.
void settle_labels(Stream& result, const Lengths& lengths) {
  const std::vector<Scale> before = result.meta.axes;
  for (size_t axis = 0; axis < before.size(); ++axis) {
    Dimension& own = result.meta.axes[axis].dimension;
    const auto name_of = [](const Scale& scale) { return scale.dimension.name; };
    if (axis >= rank_of(result) || std::ranges::count(before, own.name, name_of) > 1) own = {};
    if (!own.coordinate) continue;
    const std::optional<int64_t> size = size_of(result, axis, lengths);
    const bool covers = size && *size <= std::ssize(own.coordinate->values);
    own = covers ? own.sliced(0, 1, size) : Dimension{own.name};
  }
}

}  // namespace

Metadata inherited_facts(std::span<const Stream> inputs) {
  return inputs.empty() ? Metadata{} : leading(inputs).meta.lasting();
}

void drop_untrue_facts(Stream& result, std::span<const Stream> inputs, const Lengths& lengths) {
  settle_labels(result, lengths);
  if (inputs.empty()) return;
  const Stream& first = leading(inputs);
  for (const Stream& in : inputs) {
    if (inputs.size() > 1) drop_mixed_labels(result, in);
    if (&in == &first || in.axis != first.axis) continue;
    drop_contradicted(result.meta, in.meta);
    if (in.frame == first.frame) drop_mixed_bands(result, in, lengths);
  }
  if (!keeps_tuning(first, result, lengths)) result.meta.forget_tuning();
  settle_lone_channel(first, result);
}

}  // namespace flowrun
