#pragma once

#include "runtime/io/plot/axis.hpp"
#include "runtime/io/plot/canvas.hpp"
#include "runtime/io/plot/envelope.hpp"

namespace flowrun::plot {

Canvas draw(const Envelope& envelope, const Labels& labels);

}  // namespace flowrun::plot
