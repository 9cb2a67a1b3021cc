#pragma once

#include <string_view>

#include "runtime/io/plot/canvas.hpp"
#include "runtime/io/plot/mean_grid.hpp"

namespace flowrun::plot {

Canvas draw(const MeanGrid& grid, std::string_view title);

}  // namespace flowrun::plot
