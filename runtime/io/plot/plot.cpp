#include "runtime/io/plot/plot.hpp"

#include <algorithm>
#include <utility>

#include "runtime/io/plot/image_plot.hpp"
#include "runtime/io/plot/line_plot.hpp"

namespace flowrun {

Plot::Plot(std::int64_t columns, plot::Labels labels)
    : summary_{summary_for(columns)}, labels_{std::move(labels)} {}

Plot::Summary Plot::summary_for(std::int64_t columns) {
  if (columns > plot::Envelope::max_columns) return plot::MeanGrid{columns};
  return plot::Envelope{std::max<std::int64_t>(columns, 1)};
}

void Plot::add(std::span<const double> values) {
  std::visit([&](auto& summary) { summary.add(values); }, summary_);
}

void Plot::archive(Archive& archive) {
  std::visit([&](auto& summary) { summary.archive(archive); }, summary_);
}

std::vector<unsigned char> Plot::png() const {
  return std::visit([&](const auto& summary) { return plot::draw(summary, labels_).png(); },
                    summary_);
}

}  // namespace flowrun
