// Which argument of a kernel each input, param and table goes to.
#pragma once

#include <functional>
#include <span>
#include <string>
#include <vector>

namespace flowrun {

// What a definition of a function says.
struct Signature {
  std::vector<std::string> names;  // of its arguments
  bool returns_nothing = false;
};

// Of each definition that the entry's name may mean: overloads, and those that an #if hides.
std::vector<Signature> signatures_of(const std::string& source, const std::string& entry);

// For each of some arguments in a row, which of the `given` it gets. One that has an argument's
// name goes to that, and the others fill the rest in order. `first` finds the row's start. Throws
// InputError if the definitions disagree.
std::vector<size_t> bound_order(std::span<const Signature> signatures,
                                const std::function<size_t(const Signature&)>& first,
                                std::span<const std::string> given);

}  // namespace flowrun
