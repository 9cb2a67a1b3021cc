#include "tests/fuzz/fuzz.hpp"
#include "tests/fuzz/search.hpp"

void parse(const std::string& bytes) { search(bytes, ">a\nMKWVCAAMRWIC\n"); }
