#pragma once

#include "kernels/common/coefficients.hpp"

namespace flowrun {

// Numbers parted by blanks, commas or semicolons, with a row on each line. One row or one column is
// a plain list. Throws InputError, also if the commas could be decimal marks.
Coefficients parse_text_table(std::string text);

}  // namespace flowrun
