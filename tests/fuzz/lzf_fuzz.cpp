#include "runtime/io/formats/hdf5/filters.hpp"
#include "tests/fuzz/fuzz.hpp"

void parse(const std::string& bytes) {
  constexpr flowrun::hdf5::Filter kShuffleThenLzf[]{{2, 4}, {32000, 4}};
  std::vector<flowrun::u8> chunk(64);
  flowrun::hdf5::undo_filters(kShuffleThenLzf, 0, {bytes.begin(), bytes.end()}, chunk);
}
