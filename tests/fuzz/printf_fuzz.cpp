// The first eight bytes give the kinds of the arguments, and the rest is the format.
#include <array>
#include <cstring>

#include "runtime/hostcall/format.hpp"
#include "tests/fuzz/fuzz.hpp"

void parse(const std::string& bytes) {
  using namespace flowrun::hostcall;
  constexpr std::array<Word, 8> kValues{
      0, 1, 7, 300, ~Word{0}, Word{1} << 63, 0x7ff8000000000000, 0x400921fb54442d18};
  constexpr std::array<Word, 4> kTexts{2, 0x6261, 0, 0};
  Word signature = 0;
  if (bytes.size() < sizeof signature) return;
  std::memcpy(&signature, bytes.data(), sizeof signature);
  try {
    std::string out;
    WordReader texts{kTexts};
    Format{std::string_view{bytes}.substr(sizeof signature), signature, kValues.size()}.append(
        out, kValues, texts);
  } catch (const Error&) {
    // a refusal is an answer
  }
}
