#include "runtime/io/paths.hpp"
#include "tests/fuzz/fuzz.hpp"
#include "tests/fuzz/search.hpp"

void parse(const std::string& bytes) {
  static const std::string kModel = flowrun::read_small_file(FLOWRUN_CORPUS "/hmm/tiny");
  search(kModel, bytes);
}
