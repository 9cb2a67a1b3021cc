#pragma once

#include <string>
#include <vector>

namespace flowrun {

// Throws InputError, which lists a container's arrays, since `asked` is none of them or is empty.
[[noreturn]] void refuse_dataset(const std::string& asked, std::vector<std::string> all);

}  // namespace flowrun
