// Runs a fuzz target on the files that are named, without libFuzzer.
#include <cstdint>
#include <fstream>
#include <sstream>

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size);

int main(int argc, char** argv) {
  for (int k = 1; k < argc; ++k) {
    std::ostringstream bytes;
    bytes << std::ifstream{argv[k], std::ios::binary}.rdbuf();
    LLVMFuzzerTestOneInput(reinterpret_cast<const std::uint8_t*>(bytes.view().data()),
                           bytes.view().size());
  }
  return argc > 1 ? 0 : 1;
}
