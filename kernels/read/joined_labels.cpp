#include "kernels/read/joined_labels.hpp"

#include "kernels/read/calendar.hpp"
#include "runtime/base/voxels.hpp"

namespace flowrun {
namespace {

std::string measure_of(const Coordinate& coordinate) {
  const std::string calendar = coordinate.text("calendar");
  return fmt::format("in '{}'{}", coordinate.text("units"),
                     calendar.empty() ? "" : " of the calendar " + calendar);
}

// One axis of every input.
class Axis {
 public:
  Axis(std::span<const Examined> inputs, size_t axis) : inputs_{inputs}, axis_{axis} {}

  // For an axis that all have in common.
  Dimension common() const {
    const Examined* first = first_with_coordinate();
    if (first == nullptr) return {name()};
    const Dimension known{name(), of(*first).coordinate};
    bool all_have_it = true;
    for (const Examined& input : inputs_) {
      const std::shared_ptr<const Coordinate> own = of(input).coordinate;
      all_have_it = all_have_it && own;
      if (!own || are_alike(*known.coordinate, *own)) continue;
      const auto [a, b] = std::ranges::mismatch(known.coordinate->values, own->values);
      if (a == known.coordinate->values.end() || b == own->values.end())
        refuse_units(*first, input);
      refuse_difference(first->path, fmt::format("{} {}", known.name, static_cast<double>(*a)),
                        input.path, fmt::format("{} {}", known.name, static_cast<double>(*b)));
    }
    return all_have_it ? known : Dimension{known.name};
  }

  // For files that become frames, whose times may well differ.
  Dimension common_or_unlabelled() const {
    const Dimension first = of(inputs_[0]);
    const bool agree = std::ranges::all_of(inputs_, [&](const Examined& input) {
      const std::shared_ptr<const Coordinate> own = of(input).coordinate;
      return own && first.coordinate && are_alike(*first.coordinate, *own);
    });
    return {name(), agree ? first.coordinate : nullptr};
  }

  // For the axis along which they follow each other.
  Dimension end_to_end() const {
    const Examined* first = first_with_coordinate();
    if (first == nullptr) return {name()};
    const std::shared_ptr<const Coordinate> like = of(*first).coordinate;
    Coordinate all = *of(*first).sliced(-1, 1).coordinate;  // its attributes, and no values
    bool is_whole = true;
    for (const Examined& input : inputs_) {
      const std::shared_ptr<const Coordinate> own = of(input).coordinate;
      is_whole = is_whole && (own || input.elements == 0);
      if (!own) continue;
      if (voxel_size(own.get()) != voxel_size(like.get())) all.attributes.erase(kVoxelSize);
      const bool is_same_measure = measure_of(*like) == measure_of(*own);
      const auto values = is_same_measure ? own->values : in_units_of(*like, *own);
      if (!values) refuse_units(*first, input);
      is_whole = is_whole && std::ssize(all.values) + std::ssize(*values) <= Coordinate::kLongest;
      if (is_whole) all.values.insert(all.values.end(), values->begin(), values->end());
    }
    all.widen();
    return {name(), is_whole ? std::make_shared<const Coordinate>(std::move(all)) : nullptr};
  }

 private:
  Dimension of(const Examined& input) const { return input.layout.meta.axis(axis_).dimension; }

  const Examined* first_with_coordinate() const {
    const auto found = std::ranges::find_if(
        inputs_, [&](const Examined& input) { return of(input).coordinate != nullptr; });
    return found == inputs_.end() ? nullptr : &*found;
  }

  // Archives rename `lat` to `latitude` over the years, but a name on another axis means that the
  // axes are in another order.
  std::string name() const {
    const auto named = std::ranges::find_if(
        inputs_, [&](const Examined& input) { return !of(input).name.empty(); });
    if (named == inputs_.end()) return "";
    std::string name = of(*named).name;
    for (const Examined& input : inputs_) {
      const std::vector<Scale>& axes = input.layout.meta.axes;
      for (size_t k = 0; k < axes.size() && of(input).name != name; ++k) {
        if (axes[k].dimension.name != name) continue;
        refuse_difference(named->path, fmt::format("{} along axis {}", name, axis_), input.path,
                          fmt::format("it along axis {}", k));
      }
    }
    return name;
  }

  [[noreturn]] void refuse_units(const Examined& first, const Examined& other) const {
    const auto text = [&](const Examined& input) {
      return fmt::format("{} {}", of(input).name, measure_of(*of(input).coordinate));
    };
    refuse_difference(first.path, text(first), other.path, text(other));
  }

  std::span<const Examined> inputs_;
  size_t axis_;
};

void require_same_units(const Args& args, std::span<const Examined> inputs) {
  const std::optional<Field> given = args.find("meta");
  if (given && std::ranges::count(given->item().keys, "units", &Item::text) > 0) return;
  const Examined* first = nullptr;
  const auto units_of = [](const Examined& input) {
    const Coordinate values{.attributes = input.layout.meta.facts};
    return values.text("units").empty() ? "" : measure_of(values);
  };
  for (const Examined& input : inputs) {
    if (units_of(input).empty()) continue;
    if (first == nullptr) first = &input;
    if (units_of(input) == units_of(*first)) continue;
    refuse_difference(first->path, fmt::format("values {}", units_of(*first)), input.path,
                      fmt::format("values {}; if these are the same, or it doesn't matter, "
                                  "give the units under 'meta'",
                                  units_of(input)));
  }
}

}  // namespace

void refuse_difference(const std::string& first_path, const std::string& first,
                       const std::string& path, const std::string& own) {
  throw InputError{fmt::format("the files differ: '{}' holds {}, but '{}' holds {}", first_path,
                               first, path, own)};
}

void join_labels(const Args& args, std::span<const Examined> inputs, Metadata& all) {
  require_same_units(args, inputs);
  const bool stack = args["stack"].flag();
  size_t rank = 0;
  for (const Examined& input : inputs) rank = std::max(rank, input.layout.meta.axes.size());
  for (size_t k = 0; k < rank; ++k) {
    const Axis axis{inputs, k};
    const size_t place = stack ? k + 1 : k;
    Scale scale = all.axis(place);
    scale.dimension = k > 0   ? axis.common()
                      : stack ? axis.common_or_unlabelled()
                              : axis.end_to_end();
    if (!scale.dimension.name.empty()) all.set_axis(place, scale);
  }
}

}  // namespace flowrun
