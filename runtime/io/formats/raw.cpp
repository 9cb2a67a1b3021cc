// Samples alone, with no header.
#include "runtime/io/formats/file_sink.hpp"

namespace flowrun {

Format raw_format() {
  return {"raw",
          {"", ".bin", ".raw", ".dat"},
          nullptr,
          [](DType dtype) { return dtype; },
          [](OutputFile file, const ArrayInfo& array, IoMode mode) -> std::shared_ptr<Sink> {
            return std::make_shared<BinarySink>(std::move(file), array, mode);
          }};
}

}  // namespace flowrun
