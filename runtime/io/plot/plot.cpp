#include "runtime/io/plot/plot.hpp"

#include <utility>

#include "runtime/io/plot/image_plot.hpp"
#include "runtime/io/plot/line_plot.hpp"

namespace flowrun {

Plot::Plot(const plot::Table& table, plot::Labels labels)
    : summary_{summary_for(table)}, labels_{std::move(labels)} {}

Plot::Summary Plot::summary_for(const plot::Table& table) {
  if (table.is_lines()) return plot::Envelope{table};
  return plot::MeanGrid{table};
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
