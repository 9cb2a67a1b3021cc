#include "runtime/base/digest.hpp"

#define XXH_INLINE_ALL
#include <fmt/format.h>
#include <xxhash.h>

namespace flowrun {

std::string digest(std::string_view bytes) {
  const XXH128_hash_t hash = XXH3_128bits(bytes.data(), bytes.size());
  return fmt::format("{:016x}{:016x}", hash.high64, hash.low64);
}

std::optional<std::string_view> unsealed(std::string_view stored) {
  constexpr size_t kDigits = 32;
  if (stored.size() < kDigits || !stored.starts_with(digest(stored.substr(kDigits))))
    return std::nullopt;
  return stored.substr(kDigits);
}

}  // namespace flowrun
