#pragma once

#include <string_view>

#include "runtime/io/plot/canvas.hpp"
#include "runtime/io/plot/envelope.hpp"

namespace flowrun::plot {

Canvas draw(const Envelope& envelope, std::string_view title);

}  // namespace flowrun::plot
