// A file of several arrays that each lie unbroken, as in FITS and safetensors.
#pragma once

#include "runtime/io/formats/format.hpp"

namespace flowrun {

struct FlatLayout {
  std::vector<int64_t> offsets;                        // of each array
  std::vector<std::pair<int64_t, std::string>> texts;  // all else, with its offsets
};

// Every array's length is known. Throws InputError if the format can't hold them.
using LayOut = FlatLayout (*)(std::span<const ArrayInfo>);
// What a file holds that writing these arrays wouldn't replace, or "".
using OtherContent = std::string (*)(const std::string& path, std::span<const ArrayInfo>);

std::shared_ptr<Container> make_flat_container(const std::string& path, LayOut lay_out,
                                               OtherContent other_content);

// Throws InputError if the file exists and holds anything else, or can't be examined.
void refuse_to_lose(const OutputFile& file, std::span<const ArrayInfo> arrays,
                    OtherContent other_content);

}  // namespace flowrun
