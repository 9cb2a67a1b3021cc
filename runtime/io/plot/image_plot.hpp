#pragma once

#include "runtime/io/plot/axis.hpp"
#include "runtime/io/plot/canvas.hpp"
#include "runtime/io/plot/mean_grid.hpp"

namespace flowrun::plot {

Canvas draw(const MeanGrid& grid, const Labels& labels);

}  // namespace flowrun::plot
