// The outputs. Parsers match their wording and spacing literally.
#pragma once

#include <fmt/format.h>

#include "kernels/hmmsearch/ranked.hpp"

namespace flowrun::hmm {

// What is being written of one output. With a `drain`, it holds little at any time.
struct Text {
  // Adds what `of` appends for each number below `count`, which it is asked for in parallel.
  void add_each(int64_t count, const std::function<void(std::string&, int64_t)>& of);

  std::string held{};
  std::function<void(std::string_view)> drain{};
};

// How an output starts, what it says of each query, and how it ends.
struct TextFormat {
  std::string (*head)(const Findings&);
  void (*body)(const Ranked&, Text&);
  std::string (*tail)(const Findings&);
};

TextFormat main_text();
TextFormat target_table();
TextFormat domain_table();
TextFormat pfam_table();
TextFormat stockholm();

// The first lines of the main text, and of a command's help. Pipelines take the version from them.
std::string banner_of(Program program);
inline constexpr const char* kVersion = "3.3.2 (its format, written by flowrun)";
inline constexpr const char* kRule =
    "# - - - - - - - - - - - - - - - - - - - - - - - - - - - - - - - - - - - -\n";

template <class... Values>
void print(std::string& to, fmt::format_string<Values...> format, Values&&... values) {
  fmt::format_to(std::back_inserter(to), format, std::forward<Values>(values)...);
}

// "E-value score bias"
inline std::string score_text(const Score& score, double space) {
  return fmt::format("{:9.2g} {:6.1f} {:5.1f}", std::exp(score.log_p) * space, score.bits,
                     score.bias);
}

// Of a column of an alignment.
inline State state_of(u8 column) { return static_cast<State>(column / 16); }
inline int tenths_of(u8 column) { return column % 16; }
inline char posterior_letter(int tenths) { return "0123456789*"[tenths]; }

}  // namespace flowrun::hmm
