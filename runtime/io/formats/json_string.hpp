#pragma once

#include <nlohmann/json.hpp>

namespace flowrun {

inline std::string json_string(const std::string& text) {
  return nlohmann::json(text).dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
}

}  // namespace flowrun
