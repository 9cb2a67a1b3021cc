#pragma once

#include "runtime/io/formats/format.hpp"

namespace flowrun {

// Sound in an encoding such as µ-law or ADPCM, as int16, or MP3 as float32. libsndfile is loaded
// for it.
FoundArray locate_with_sndfile(const std::string& path);

}  // namespace flowrun
