#include "runtime/io/formats/datasets.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <flowrun/errors.hpp>

namespace flowrun {

void refuse_dataset(const std::string& asked, std::vector<std::string> all) {
  constexpr size_t kMostListed = 20;
  if (all.empty()) throw InputError{"it holds no dataset"};
  if (all.size() > kMostListed) {
    all.resize(kMostListed);
    all.emplace_back("and more");
  }
  throw InputError{
      fmt::format("{}; set 'dataset' to one of {}",
                  asked.empty() ? "it holds several datasets" : "it has no dataset '" + asked + "'",
                  fmt::join(all, ", "))};
}

}  // namespace flowrun
