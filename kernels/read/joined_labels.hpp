#pragma once

#include "kernels/read/inputs.hpp"

namespace flowrun {

[[noreturn]] void refuse_difference(const std::string& first_path, const std::string& first,
                                    const std::string& path, const std::string& own);

// Gives several inputs that are read as one their names, coordinates and units. Throws if they
// contradict each other.
void join_labels(const Args& args, std::span<const Examined> inputs, Metadata& all);

}  // namespace flowrun
