#pragma once

#include <cstddef>
#include <cstdint>
#include <flowrun/errors.hpp>
#include <string>

// Each target defines this. It may throw InputError; any other end is a finding.
void parse(const std::string& bytes);

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  try {
    parse({reinterpret_cast<const char*>(data), size});
  } catch (const flowrun::InputError&) {
    // a refusal is an answer
  }
  return 0;
}
