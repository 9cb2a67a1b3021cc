// Which argument of a kernel each input, param and table goes to.
#pragma once

#include <span>
#include <string>
#include <vector>

namespace flowrun {

// What the definition of a function says.
struct Signature {
  std::vector<std::string> names;  // of its arguments; none if a macro hides them
  bool returns_nothing = false;
};
Signature signature_of(const std::string& source, const std::string& function);

// For each of the arguments from `first` on, which of the `given` it gets. One that has an
// argument's name goes to that, and the others fill the rest in order.
std::vector<size_t> bound_order(const Signature& signature, size_t first,
                                std::span<const std::string> given);

}  // namespace flowrun
