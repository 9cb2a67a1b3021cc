#pragma once

#include <nlohmann/json.hpp>

#include "runtime/base/shape.hpp"

namespace flowrun::zarr {

using Json = nlohmann::json;

// An object. Python's bare NaN and infinities become strings. Throws InputError.
Json parse_object(std::string_view text);

// Null if there is no such member, or if this is no object.
const Json& member(const Json& object, const std::string& key);

// The start of a value, for a message.
std::string excerpt(const Json& value);

// Throws InputError, since a member is missing or makes no sense.
[[noreturn]] void refuse_member(const Json& object, const std::string& key);

std::string text_in(const Json& object, const std::string& key, const char* fallback = nullptr);
// One number for each axis, of at least `least`.
Shape sizes_in(const Json& object, const std::string& key, int64_t least);

}  // namespace flowrun::zarr
