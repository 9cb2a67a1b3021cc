// How files of other kinds start, so that none is taken for raw samples.
#pragma once

#include <string>
#include <string_view>

namespace flowrun {

// No signature lies further into a file.
inline constexpr size_t kSignatureBytes = 1024 + 8;

// Throws InputError, with what to do instead, if these are the first bytes of a known kind of file.
// Whoever `skips_header` of an array that flowrun can't describe knows what it is.
void refuse_as_raw(std::string_view first_bytes, bool skips_header = false);

}  // namespace flowrun
