#pragma once

#include <map>

#include "runtime/expr/number.hpp"
#include "runtime/job/item.hpp"

namespace flowrun {

using Params = std::map<std::string, Item>;

// A param typed as name=text. Text in square brackets is a list.
Item param_from_text(const std::string& name, const std::string& text);

// The declared params, with `given` in place of their defaults. A default may use `fixed` and
// earlier params.
Params resolve_params(const Item& declared, const Params& given, Params fixed);

// Replaces $name and ${name} in every value.
Item substitute(Item item, const Params& params);

// The params that expressions can use by bare name.
std::map<std::string, Number> numeric_params(const Params& params);

}  // namespace flowrun
