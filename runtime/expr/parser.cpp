// Python's expression grammar, by recursive descent.
#include <array>
#include <cctype>

#include "runtime/expr/formula.hpp"

namespace flowrun {
namespace {

using Form = Formula::Form;
using Symbols = std::initializer_list<std::string_view>;

// These bound the recursion here and in everything that walks the result.
constexpr int kMaxDepth = 100;
constexpr size_t kMaxTokens = 4000;

bool is_digit(char c) { return c >= '0' && c <= '9'; }
bool is_word(char c) { return std::isalnum(static_cast<unsigned char>(c)) != 0 || c == '_'; }
bool is_number(std::string_view s) {
  return is_digit(s[0]) || (s.size() > 1 && s[0] == '.' && is_digit(s[1]));
}

size_t token_size(std::string_view rest) {
  size_t size = 1;
  if (is_number(rest)) {
    const auto signs_exponent = [&] {
      return (rest[size] == '+' || rest[size] == '-') && std::tolower(rest[size - 1]) == 'e' &&
             !rest.starts_with("0x");
    };
    while (size < rest.size() && (is_word(rest[size]) || rest[size] == '.' || signs_exponent()))
      ++size;
  } else if (is_word(rest[0])) {
    while (size < rest.size() && is_word(rest[size])) ++size;
  } else {
    for (const char* pair : {"**", "//", "<<", ">>", "<=", ">=", "==", "!=", "&&", "||"}) {
      if (rest.starts_with(pair)) return 2;
    }
    while (size < rest.size() && (rest[size] & 0xc0) == 0x80) ++size;  // the rest of a UTF-8 letter
  }
  return size;
}

class Parser {
 public:
  explicit Parser(std::string_view text) : text_{text} {
    tokens_.reserve(std::min(text.size(), kMaxTokens) + 1);
    while (!text.empty()) {
      const bool blank = std::isspace(static_cast<unsigned char>(text[0])) != 0;
      const size_t size = blank ? 1 : token_size(text);
      if (!blank) tokens_.push_back(text.substr(0, size));
      text.remove_prefix(size);
    }
    check_size();
    tokens_.emplace_back();
  }

  Formula whole() {
    Formula formula = conditional();
    if (!peek().empty()) unexpected();
    return formula;
  }

 private:
  std::string_view peek() const { return tokens_[next_]; }

  void check_size() const {
    if (tokens_.size() + repeated_ <= kMaxTokens) return;
    throw InputError{fmt::format("an expression may have at most {} tokens{}", kMaxTokens,
                                 repeated_ > 0 ? "; in a < b < c, those of b count twice" : "")};
  }

  std::optional<std::string> take(Symbols symbols) {
    // Most tokens are tried against every operator, and their first letter tells most apart.
    const auto is_next = [next = peek()](std::string_view symbol) {
      return !next.empty() && next[0] == symbol[0] && next == symbol;
    };
    if (std::ranges::none_of(symbols, is_next)) return std::nullopt;
    return std::string{tokens_[next_++]};
  }

  void expect(std::string_view symbol) {
    if (!take({symbol})) unexpected(fmt::format("; expected '{}'", symbol));
  }

  [[noreturn]] void unexpected(std::string hint = "") const {
    if (peek() == "&&" || peek() == "||" || peek() == "!") hint = "; write 'and', 'or' and 'not'";
    if (peek() == "=") hint = "; write '==' to compare";
    const std::string what = peek().empty() ? "end" : fmt::format("'{}'", peek());
    throw InputError{fmt::format("unexpected {} in the expression \"{}\"{}", what, text_, hint)};
  }

  static Formula make(Form form, std::string text, auto&&... args) {
    Formula formula{form, std::move(text)};
    formula.args.reserve(sizeof...(args));
    (formula.args.push_back(std::forward<decltype(args)>(args)), ...);
    return formula;
  }

  template <class Rule>
  Formula nested(Rule rule) {
    if (++depth_ > kMaxDepth) throw InputError{"the expression is nested too deeply"};
    Formula formula = (this->*rule)();
    --depth_;
    return formula;
  }

  template <class Operand>
  Formula chain(Symbols symbols, Operand operand) {
    Formula left = operand();
    while (auto symbol = take(symbols))
      left = make(Form::binary, *symbol, std::move(left), operand());
    return left;
  }

  Formula conditional() {
    Formula value = disjunction();
    if (!take({"if"})) return value;
    Formula test = disjunction();
    expect("else");
    return make(Form::call, "where", std::move(test), std::move(value),
                nested(&Parser::conditional));
  }

  Formula disjunction() {
    return chain({"or"}, [&] { return chain({"and"}, [&] { return negation(); }); });
  }

  Formula negation() {
    return take({"not"}) ? make(Form::unary, "not", nested(&Parser::negation)) : comparison();
  }

  static bool is_bare_bitwise(const Formula& operand) {
    return operand.form == Form::binary && !operand.parenthesised &&
           (operand.text == "&" || operand.text == "|");
  }

  // Python reads `a < 1 & b > 2` as `a < (1 & b) > 2`, which nobody means.
  [[noreturn]] void suggest_parentheses(size_t first) const {
    std::string better = "(";
    const char* part = tokens_[first].begin();
    int depth = 0;
    for (size_t k = first; k < next_; ++k) {
      const std::string_view token = tokens_[k];
      depth += token == "(" || token == "[" ? 1 : token == ")" || token == "]" ? -1 : 0;
      if (depth > 0 || (token != "&" && token != "|")) continue;
      better += fmt::format("{}) {} (", std::string_view{part, tokens_[k - 1].end()}, token);
      part = tokens_[k + 1].begin();
    }
    throw InputError{
        fmt::format("'&' and '|' bind tighter than comparisons, so add parentheses, as in {}{})",
                    better, std::string_view{part, tokens_[next_ - 1].end()})};
  }

  Formula comparison() {
    const size_t first = next_;
    Formula left = bitwise();
    std::optional<Formula> all;
    bool ambiguous = false;
    size_t middle = 0;  // the tokens that the next comparison would repeat
    while (auto symbol = take({"<", "<=", ">", ">=", "==", "!="})) {
      repeated_ += middle;
      if (middle > 0) check_size();
      const size_t before = next_ + repeated_;
      Formula right = bitwise();
      middle = next_ + repeated_ - before;
      ambiguous = ambiguous || is_bare_bitwise(left) || is_bare_bitwise(right);
      Formula test = make(Form::binary, *symbol, std::move(left), right);
      all = all ? make(Form::binary, "and", *std::move(all), std::move(test)) : std::move(test);
      left = std::move(right);
    }
    if (ambiguous) suggest_parentheses(first);
    return std::move(all ? *all : left);
  }

  Formula bitwise() {
    const auto product = [&] { return chain({"*", "/", "//", "%"}, [&] { return factor(); }); };
    const auto shift = [&] {
      return chain({"<<", ">>"}, [&] { return chain({"+", "-"}, product); });
    };
    return chain({"|"}, [&] { return chain({"^"}, [&] { return chain({"&"}, shift); }); });
  }

  Formula factor() {
    if (auto symbol = take({"+", "-", "~"}))
      return make(Form::unary, *symbol, nested(&Parser::factor));
    Formula base = postfix();
    if (!take({"**"})) return base;
    return make(Form::binary, "**", std::move(base), nested(&Parser::factor));
  }

  void arguments(Formula& into, std::string_view close) {
    while (!take({close})) {
      into.args.push_back(nested(&Parser::conditional));
      if (peek() != close && !take({","})) expect(close);
    }
  }

  Formula postfix() {
    Formula formula = atom();
    while (auto symbol = take({"[", "."})) {
      if (*symbol == "[") {
        if (formula.form != Form::subscript)
          formula = make(Form::subscript, "", std::move(formula));
        arguments(formula, "]");
      } else {
        formula = make(Form::field, name(), std::move(formula));
      }
    }
    return formula;
  }

  std::string name() {
    if (peek().empty() || !is_word(peek()[0])) unexpected();
    return std::string{tokens_[next_++]};
  }

  Formula atom() {
    if (take({"("})) {
      Formula inner = nested(&Parser::conditional);
      expect(")");
      inner.parenthesised = true;
      return inner;
    }
    if (!peek().empty() && is_number(peek()))
      return make(Form::literal, std::string{tokens_[next_++]});
    Formula formula = make(Form::name, name());
    if (formula.text == "np" && take({"."})) formula.text = name();
    if (take({"("})) {
      formula.form = Form::call;
      arguments(formula, ")");
    }
    return formula;
  }

  std::string_view text_;
  std::vector<std::string_view> tokens_;
  size_t next_ = 0;
  size_t repeated_ = 0;
  int depth_ = 0;
};

}  // namespace

Formula parse_formula(std::string_view text) { return Parser{text}.whole(); }

}  // namespace flowrun
