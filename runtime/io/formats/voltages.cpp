#include "runtime/io/formats/voltages.hpp"

#include <array>

namespace flowrun {

Header Voltages::header(int64_t frames) const {
  Header header{dtype, false, {frames}};
  header.meta.adopt("tsamp", seconds, 1);
  Scale of_channels{.dimension = {"channel"}};
  if (centre_mhz && bandwidth_mhz) {
    const auto count = static_cast<double>(channels);
    const double first = *centre_mhz - *bandwidth_mhz / 2 * (1 - 1 / count);
    of_channels = {Scale::Unit::megahertz, first, *bandwidth_mhz, count, {}, {"channel"}};
  }
  std::array axes{std::pair{polarisations, Scale{.dimension = {"polarization"}}},
                  std::pair{channels, of_channels}};
  if (!channels_are_last) std::ranges::reverse(axes);
  for (const auto& [size, scale] : axes) {
    if (size == 1) continue;
    header.meta.set_axis(header.shape.size(), scale);
    header.shape.push_back(size);
  }
  // A lower sideband is mirrored, so its offsets from the centre would have the wrong sign.
  if (channels == 1 && is_complex(dtype) && centre_mhz && bandwidth_mhz > 0)
    header.meta.adopt("center_frequency", *centre_mhz * 1e6, 1);
  return header;
}

DType voltage_type(int64_t bits, bool is_complex) {
  if (bits == 8) return is_complex ? DType::cint8 : DType::int8;
  if (bits == 16) return is_complex ? DType::cint16 : DType::int16;
  if (bits == 32 || bits == -32) return is_complex ? DType::complex64 : DType::float32;
  throw InputError{fmt::format(
      "its samples have {} bits, whose levels depend on the instrument; flowrun reads 8, 16 and 32",
      bits)};
}

}  // namespace flowrun
