#include <bit>
#include <clocale>
#include <cmath>
#include <cstdio>
#include <cstring>
#include <cwchar>
#include <limits>

#include "tests/hostcall/fixture.hpp"

namespace flowrun::hostcall::test {
namespace {

class CaseMaker {
 public:
  PrintCase make(int number) {
    PrintCase c{};
    std::string format = std::to_string(number) + " [%";
    for (const char flag : {'-', '+', ' ', '#', '0', '\''}) {
      if (below(6) == 0) format += flag;
    }
    format += field(c, 30);
    if (below(2) == 0) format += "." + field(c, below(8) == 0 ? 400 : 20);
    format += conversion(c) + "]\n";
    format.copy(c.format, sizeof c.format - 1);
    return c;
  }

 private:
  int below(int limit) { return static_cast<int>(random_() % limit); }

  template <class Item>
  Item one_of(std::initializer_list<Item> items) {
    return items.begin()[below(static_cast<int>(items.size()))];
  }

  std::string field(PrintCase& c, int limit) {
    const int choice = below(4);
    if (choice < 2) return "";
    if (choice == 2) return std::to_string(below(limit));
    c.fields[c.stars++] = below(limit) * one_of({1, 1, -1});
    return "*";
  }

  double real() {
    using Limits = std::numeric_limits<double>;
    const double special = one_of({0.0, 0.5, 2.5, 9.9999995, 1e-5, 1e6, Limits::infinity(),
                                   Limits::quiet_NaN(), Limits::max(), Limits::denorm_min()});
    return one_of({special, -special, std::bit_cast<double>(random_()), below(100000) / 64.0,
                   std::ldexp(below(1 << 30), below(80) - 70)});
  }

  std::string conversion(PrintCase& c) {
    c.integer = static_cast<long long>(random_()) >> below(64);
    const int family = below(10);
    if (family < 4) {
      const std::string length = one_of({"", "hh", "h", "l", "ll", "j", "z", "t", "q"});
      c.type = length.empty() || length[0] == 'h' ? PrintCase::kInt : PrintCase::kLong;
      return length + one_of({"d", "i", "o", "u", "x", "X", "b"});
    }
    if (family < 8) {
      c.type = PrintCase::kDouble;
      c.real = real();
      return std::string{one_of({"", "l"})} + one_of({"f", "F", "e", "E", "g", "G", "a", "A"});
    }
    c.type = one_of({PrintCase::kInt, PrintCase::kString, PrintCase::kString,
                     PrintCase::kWideString, PrintCase::kPointer});
    if (c.type == PrintCase::kPointer) return "p";
    if (c.type == PrintCase::kInt) {
      c.integer = '!' + below(90);
      return one_of({"c", "lc"});
    }
    std::string_view{"twenty-three characters"}.copy(c.string, below(24));
    std::wstring_view{L"gr\u00fc\u00dfe \u20ac"}.copy(c.wide, below(8));
    return c.type == PrintCase::kString ? "s" : "ls";
  }

  std::mt19937_64 random_{20240229};
};

std::string by_glibc(const PrintCase& c) {
  char line[2048];
  print_case(c, [&](const char* format, auto... values) {
    std::snprintf(line, sizeof line, format, values...);
  });
  return lines_of(line).at(0);
}

TEST_P(Stdio, EveryConversionMatchesGlibc) {
  ASSERT_NE(std::setlocale(LC_CTYPE, "C.UTF-8"), nullptr);
  const auto cases = allocate<PrintCase>(std::size_t{400} * 128);
  CaseMaker maker;
  for (std::size_t i = 0; i < cases.size(); ++i) cases[i] = maker.make(static_cast<int>(i));
  run("print_cases", 400, 128, {.items = cases.data()});

  const auto lines = lines_of(output());
  service_->finish();
  ASSERT_EQ(lines.size(), cases.size());
  for (const std::string& line : lines) {
    const PrintCase& c = cases[std::stoul(line)];
    ASSERT_EQ(line, by_glibc(c)) << c.format;
  }
}

TEST_P(Stdio, PositionsPromotionsAndTheSmallFunctionsWork) {
  using namespace std::string_literals;
  run("print_oddities", 1, 1);
  EXPECT_EQ(output(), "two    7 t|%|abc|(null)|1\n1 -2 x 0.5 2.5\nputs\nc\0raw\n"s);
  EXPECT_EQ(read_file(path("err")), "file: No such file or directory\n");
}

TEST_P(Stdio, MistakesAreReportedAndEarlierOutputIsKept) {
  const std::pair<Mistake, std::string> mistakes[] = {
      {kPercentN, R"(printf format "a%n\n": %n is not allowed)"},
      {kMissingArgument, R"(printf format "%d %s\n": argument 2 is missing)"},
      {kWrongType, R"(printf format "%s\n": %s needs a string as argument 1)"},
      {kHugeWidth, R"(printf format "%*d\n": a width or precision is over 16384)"},
      {kClosedFile, "a kernel wrote to a file that is not open"}};
  options_.allow_any_file = true;
  std::string expected;
  for (const auto& [mistake, message] : mistakes) {
    callbacks_ = 0;
    start();
    run("make_mistake", 1, 1, {.count = mistake, .path = shared(path("file"))});
    const Error error = failure();
    EXPECT_EQ(error.cause(), Error::Cause::kMisuse);
    EXPECT_EQ(error.what(), message);
    EXPECT_EQ(output(), expected += "before\n");
  }
}

}  // namespace
}  // namespace flowrun::hostcall::test
