#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <variant>
#include <vector>

#include "runtime/io/plot/axis.hpp"
#include "runtime/io/plot/envelope.hpp"
#include "runtime/io/plot/mean_grid.hpp"

namespace flowrun {

// A picture of a row-major table of any length, reduced as it streams in at most 8 MiB. Up to
// eight columns give a line plot and more give an image. NaN and infinities are left out.
class Plot {
 public:
  Plot(const plot::Table& table, plot::Labels labels);

  // Takes the next values, which need not be whole rows. How they are cut doesn't affect the file.
  void add(std::span<const double> values);

  void archive(Archive& archive);

  std::vector<unsigned char> png() const;

 private:
  using Summary = std::variant<plot::Envelope, plot::MeanGrid>;
  static Summary summary_for(const plot::Table& table);

  Summary summary_;
  plot::Labels labels_;
};

}  // namespace flowrun
