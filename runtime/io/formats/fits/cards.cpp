#include "runtime/io/formats/fits/cards.hpp"

#include <fmt/format.h>

#include <charconv>
#include <cmath>
#include <flowrun/errors.hpp>
#include <utility>

#include "runtime/base/text.hpp"

namespace flowrun::fits {
namespace {

constexpr int64_t kLongestHeader = 16 * MiB;
constexpr size_t kKeywordBytes = 8;

std::string_view without_last_blanks(std::string_view text) {
  return text.substr(0, text.find_last_not_of(' ') + 1);
}

std::string_view trimmed(std::string_view text) {
  return without_last_blanks(text.substr(std::min(text.find_first_not_of(' '), text.size())));
}

template <class Number>
std::optional<Number> spelt_as(std::string_view text) {
  Number number{};
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
  return error == std::errc{} && end == text.end() ? std::optional{number} : std::nullopt;
}

MetaValue plain_value(std::string_view text) {
  std::string number{text.substr(text.starts_with('+') ? 1 : 0)};
  if (const std::optional<int64_t> whole = spelt_as<int64_t>(number)) return *whole;
  std::ranges::replace_if(number, [](char c) { return c == 'D' || c == 'd'; }, 'E');
  const std::optional<double> real = spelt_as<double>(number);
  return real && std::isfinite(*real) ? MetaValue{*real} : std::string{text};
}

// It starts with a quote, and two stand for one.
std::string quoted_text(std::string_view value) {
  std::string text;
  for (size_t k = 1; k < value.size(); ++k) {
    if (value[k] == '\'') {
      if (!value.substr(k + 1).starts_with('\'')) break;
      ++k;
    }
    text += value[k];
  }
  return std::string{without_last_blanks(text)};
}

bool is_commentary(std::string_view name) { return name == "COMMENT" || name == "HISTORY"; }
bool is_truth(std::string_view text) { return text == "T" || text == "F"; }
bool is_printable(char c) { return c >= ' ' && c <= '~'; }

std::string printable(std::string_view text) {
  std::string spelt;
  for (const char c : text)
    spelt += is_printable(c) ? std::string{c} : fmt::format("\\x{:02x}", static_cast<uint8_t>(c));
  return spelt;
}

std::string card(std::string text) {
  text.resize(kCardBytes, ' ');
  return text;
}

std::string commentary_cards(const std::string& name, std::string_view text) {
  constexpr size_t kRoom = kCardBytes - kKeywordBytes;
  std::string cards;
  for (size_t at = 0; at <= text.size();) {
    const size_t end = std::min(text.find('\n', at), text.size());
    const std::string line = printable(text.substr(at, end - at));
    for (size_t k = 0; k == 0 || k < line.size(); k += kRoom)
      cards += card(fmt::format("{:8}{}", name, line.substr(k, kRoom)));
    at = end + 1;
  }
  return cards;
}

std::string text_cards(std::string start, std::string_view text) {
  std::string cards;
  std::string line = std::move(start) + '\'';
  for (const char c : printable(text)) {
    if (std::ssize(line) + 4 > kCardBytes) {
      cards += card(line + "&'");
      line = "CONTINUE  '";
    }
    line.append(c == '\'' ? 2 : 1, c);
  }
  constexpr size_t kShortestText = 19;  // for keywords that must have the fixed format
  if (cards.empty() && line.size() < kShortestText) line.resize(kShortestText, ' ');
  return cards + card(line + '\'');
}

// "-12:34:56.7" is -123456.7, as SIGPROC has it. Recorders may leave out a field's leading zero.
std::optional<double> sexagesimal(std::string text) {
  if (std::ranges::count(text, ':') != 2) return std::nullopt;
  for (int field = 0; field < 2; ++field) {
    const size_t colon = text.find(':');
    const size_t digits = std::min(text.find_first_of(":.", colon + 1), text.size()) - colon - 1;
    if (digits < 1 || digits > 2) return std::nullopt;
    text.replace(colon, 1, 2 - digits, '0');
  }
  return number_in(plain_value(text));
}

}  // namespace

bool Cards::add(std::string_view cards) {
  for (; std::ssize(cards) >= kCardBytes; cards.remove_prefix(kCardBytes)) {
    if ((bytes_ += kCardBytes) > kLongestHeader)
      throw InputError{fmt::format("its header is longer than {}", size_text(kLongestHeader))};
    if (cards.starts_with("END ") || cards.starts_with(std::string_view{"END\0", 4})) return true;
    if (!std::ranges::all_of(cards.substr(0, kKeywordBytes), is_printable))
      throw InputError{"its header is damaged, or lacks END"};
    add_card(cards.substr(0, kCardBytes));
  }
  return false;
}

// Of two cards with one name, the first counts.
void Cards::add_card(std::string_view card) {
  std::string name{trimmed(card.substr(0, kKeywordBytes))};
  const std::string_view rest = card.substr(kKeywordBytes);
  const std::string continued = std::exchange(continued_, "");
  if (is_commentary(name)) {
    const auto [lines, is_new] = values_.try_emplace(name, "");
    if (auto* text = std::get_if<std::string>(&lines->second))
      text->append(is_new ? "" : "\n").append(without_last_blanks(rest));
    return;
  }
  if (name == "CONTINUE" && !continued.empty() && trimmed(rest).starts_with('\'')) {
    auto& text = std::get<std::string>(values_[continued]);
    text.pop_back();
    text += quoted_text(trimmed(rest));
    if (text.ends_with('&')) continued_ = continued;
    return;
  }
  const size_t equals = rest.find('=');
  if (name == "HIERARCH" && equals != rest.npos) {
    name = trimmed(rest.substr(0, equals));
  } else if (equals != 0) {
    return;
  }
  const std::string_view value = trimmed(rest.substr(equals + 1));
  if (name.empty() || has(name)) return;
  if (!value.starts_with('\'')) return add_plain(name, trimmed(value.substr(0, value.find('/'))));
  const std::string text = quoted_text(value);
  values_[name] = is_truth(text) ? text + ' ' : text;
  if (text.ends_with('&')) continued_ = name;
}

void Cards::add_plain(const std::string& name, std::string_view value) {
  if (!value.empty()) values_.try_emplace(name, plain_value(value));
}

std::string Cards::text(const std::string& name) const {
  const auto found = values_.find(name);
  if (found == values_.end()) return "";
  return std::visit([](const auto& value) { return fmt::format("{}", value); }, found->second);
}

std::optional<double> Cards::number(const std::string& name) const {
  return number_in(plain_value(trimmed(text(name))));
}

int64_t Cards::count(const std::string& name, int64_t least,
                     std::optional<int64_t> fallback) const {
  if (!has(name) && fallback) return *fallback;
  if (!has(name)) throw InputError{"its header lacks " + name};
  const double value = number(name).value_or(NAN);
  if (value == std::floor(value) && value >= static_cast<double>(least) && value <= kMaxElements)
    return static_cast<int64_t>(value);
  throw InputError{
      fmt::format("its header has {:?} for {}, which is out of range", text(name), name)};
}

bool can_be_keyword(std::string_view name) {
  constexpr size_t kLongest = 43;  // which leaves room for any number
  return !name.empty() && name.size() <= kLongest && trimmed(name) == name &&
         std::ranges::all_of(name, [](char c) { return is_printable(c) && c != '=' && c != '\''; });
}

std::string cards_for(const std::string& name, const MetaValue& value) {
  const bool is_standard =
      name.size() <= kKeywordBytes &&
      name.find_first_not_of("ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_") == name.npos;
  const std::string start =
      is_standard ? fmt::format("{:8}= ", name) : fmt::format("HIERARCH {} = ", name);
  const std::string* text = std::get_if<std::string>(&value);
  std::string spelt = std::visit([](const auto& own) { return fmt::format("{}", own); }, value);
  if (is_commentary(name)) return commentary_cards(name, spelt);
  if (text != nullptr && !is_truth(*text)) return text_cards(start, *text);
  if (const double* real = std::get_if<double>(&value)) {
    if (!std::isfinite(*real)) return text_cards(start, spelt);
    const size_t exponent = std::min(spelt.find('e'), spelt.size());
    std::ranges::replace(spelt, 'e', 'E');
    if (spelt.find('.') == spelt.npos) spelt.insert(exponent, ".0");
  }
  return card(start + fmt::format("{:>{}}", spelt, is_standard ? 20 : 1));
}

std::optional<double> start_day(const Cards& cards) {
  constexpr double kSecondsPerDay = 86400;
  const std::optional<double> day = cards.number("STT_IMJD");
  const std::optional<double> seconds = cards.number("STT_SMJD");
  if (!day || !seconds) return std::nullopt;
  return *day + (*seconds + cards.number("STT_OFFS").value_or(0)) / kSecondsPerDay;
}

void adopt_source(const Cards& cards, Metadata& meta) {
  for (const char* name : {"SRC_NAME", "SOURCE"}) {
    if (cards.has(name)) meta.facts["source_name"] = cards.text(name);
  }
  for (const auto& [card, fact] : {std::pair{"RA", "src_raj"},
                                   {"RA_STR", "src_raj"},
                                   {"DEC", "src_dej"},
                                   {"DEC_STR", "src_dej"}}) {
    if (const std::optional<double> angle = sexagesimal(cards.text(card)))
      meta.facts[fact] = *angle;
  }
}

}  // namespace flowrun::fits
