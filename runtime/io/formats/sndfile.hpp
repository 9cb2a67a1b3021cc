#pragma once

#include <sndfile.h>

#include "runtime/base/library.hpp"
#include "runtime/io/formats/format.hpp"

namespace flowrun {

struct Sndfile {
  Library library{kSndfile};
  decltype(&sf_open) open = FLOWRUN_SYMBOL(library, sf_open);
  decltype(&sf_open_fd) open_descriptor = FLOWRUN_SYMBOL(library, sf_open_fd);
  decltype(&sf_close) close = FLOWRUN_SYMBOL(library, sf_close);
  decltype(&sf_seek) seek = FLOWRUN_SYMBOL(library, sf_seek);
  decltype(&sf_readf_short) read_shorts = FLOWRUN_SYMBOL(library, sf_readf_short);
  decltype(&sf_readf_int) read_ints = FLOWRUN_SYMBOL(library, sf_readf_int);
  decltype(&sf_readf_float) read_floats = FLOWRUN_SYMBOL(library, sf_readf_float);
  decltype(&sf_error) error_number = FLOWRUN_SYMBOL(library, sf_error);
  decltype(&sf_strerror) error = FLOWRUN_SYMBOL(library, sf_strerror);
};

inline const Sndfile& sndfile() {
  static const Sndfile kFunctions;
  return kFunctions;
}

// Sound in an encoding such as µ-law or ADPCM, as int16, or MP3 as float32. libsndfile is loaded
// for it.
FoundArray locate_with_sndfile(const std::string& path);

}  // namespace flowrun
