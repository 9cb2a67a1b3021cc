// The three outputs. Parsers match their wording and spacing literally.
#pragma once

#include <fmt/format.h>

#include "kernels/hmmsearch/hits.hpp"

namespace flowrun::hmm {

// In pieces, since one thread would take long to join them.
using Text = std::vector<std::string>;

// One model's results, after `rank`.
struct Ranked {
  const Search& search;
  const Model& model;
  const Findings& all;
  const ModelFindings& found;
  Spaces spaces;

  size_t longest_name() const;
  // The text that `of` gives for each reported hit, made in parallel. No piece is empty.
  Text for_reported(const std::function<void(std::string&, size_t)>& of) const;
};

// How an output starts, what it says of each model, and how it ends.
struct TextFormat {
  std::string (*head)(const Search&);
  Text (*body)(const Ranked&);
  std::string (*tail)(const Search&);
};

TextFormat main_text();
TextFormat target_table();
TextFormat domain_table();

template <class... Values>
void print(std::string& to, fmt::format_string<Values...> format, Values&&... values) {
  fmt::format_to(std::back_inserter(to), format, std::forward<Values>(values)...);
}

// "E-value score bias"
std::string score_text(const Score& score, double space);

}  // namespace flowrun::hmm
