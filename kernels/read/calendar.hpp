// Times as the CF conventions keep them: so many units since a date, in one of several calendars.
#pragma once

#include "runtime/base/dimension.hpp"

namespace flowrun {

// The values of `times` in the units of `like`. None unless both are times of one calendar, in
// units of a fixed length.
std::optional<std::vector<long double>> in_units_of(const Coordinate& like,
                                                    const Coordinate& times);

}  // namespace flowrun
