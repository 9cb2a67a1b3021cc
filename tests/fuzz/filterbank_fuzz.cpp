#include "runtime/io/formats/format.hpp"
#include "tests/fuzz/fuzz.hpp"

void parse(const std::string& bytes) {
  flowrun::elements(
      flowrun::filterbank_format().read_header(flowrun::bytes_from_start(bytes)).shape);
}
