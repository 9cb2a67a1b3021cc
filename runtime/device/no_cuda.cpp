// Takes the place of device/cuda in a build without the CUDA toolkit.
#include <flowrun/errors.hpp>

#include "runtime/device/captures.hpp"
#include "runtime/device/cuda/toolkit.hpp"
#include "runtime/device/device.hpp"
#include "runtime/device/pacer.hpp"
#include "runtime/device/profiled_range.hpp"

namespace flowrun {

void await_stream(void*) {}
void keep_clear_of_captures() {}
std::span<const OptionalLibrary* const> toolkit_libraries() { return {}; }
std::vector<std::string> toolkit_include_folders() { return {}; }

const Platform& cuda_platform() {
  static constexpr const char* kReason = "flowrun was built without the CUDA toolkit";
  static const struct : Platform {
    int count(std::string& absence) const override {
      absence = kReason;
      return 0;
    }
    std::string describe(int) const override { throw DeviceError{kReason}; }
    std::unique_ptr<Accelerator> open(int) const override { throw DeviceError{kReason}; }
  } kPlatform;
  return kPlatform;
}

ProfiledRange::ProfiledRange(const char*) {}
ProfiledRange::~ProfiledRange() = default;

}  // namespace flowrun
