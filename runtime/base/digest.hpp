#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace flowrun {

// 32 hexadecimal digits that tell contents apart. They are no defence against an adversary.
std::string digest(std::string_view bytes);

// Bytes behind their digest, so that a file cut short or damaged is recognised.
inline std::string sealed(std::string_view bytes) { return digest(bytes).append(bytes); }
std::optional<std::string_view> unsealed(std::string_view stored);

}  // namespace flowrun
