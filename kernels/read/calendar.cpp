#include "kernels/read/calendar.hpp"

#include <array>
#include <charconv>
#include <cmath>

#include <numeric>
#include <regex>

#include "runtime/base/text.hpp"

namespace flowrun {
namespace {

enum class Calendar : std::uint8_t { standard, proleptic, julian, no_leap, all_leap, days_360 };

constexpr long double kDay = 86400e9L;  // in nanoseconds, as all spans here

std::optional<Calendar> calendar_of(const Coordinate& times) {
  using enum Calendar;
  static const std::map<std::string, Calendar> kNames{
      {"", standard},          {"standard", standard},
      {"gregorian", standard}, {"julian", julian},
      {"noleap", no_leap},     {"365_day", no_leap},
      {"all_leap", all_leap},  {"366_day", all_leap},
      {"360_day", days_360},   {"proleptic_gregorian", proleptic}};
  const auto found = kNames.find(lower_case(times.text("calendar")));
  return found == kNames.end() ? std::nullopt : std::optional{found->second};
}

std::optional<long double> span_named(std::string unit) {
  static const std::map<std::string, long double> kSpans{
      {"day", kDay},         {"d", kDay},       {"hour", 3600e9L},     {"hr", 3600e9L},
      {"h", 3600e9L},        {"minute", 60e9L}, {"min", 60e9L},        {"second", 1e9L},
      {"sec", 1e9L},         {"s", 1e9L},       {"millisecond", 1e6L}, {"ms", 1e6L},
      {"microsecond", 1e3L}, {"us", 1e3L},      {"nanosecond", 1},     {"ns", 1}};
  if (!kSpans.contains(unit) && unit.ends_with('s')) unit.pop_back();
  return kSpans.contains(unit) ? std::optional{kSpans.at(unit)} : std::nullopt;
}

struct Date {
  int year = 0;
  int month = 0;
  int day = 0;

  auto operator<=>(const Date&) const = default;
};

constexpr Date kFirstGregorian{1582, 10, 15};

// Counted from a day of each calendar's own, which is the same for the three that are real.
std::optional<int64_t> day_number(Date date, Calendar calendar) {
  using enum Calendar;
  const auto [year, month, day] = date;
  if (calendar == standard) {
    if (date > Date{1582, 10, 4} && date < kFirstGregorian) return std::nullopt;
    calendar = date < kFirstGregorian ? julian : proleptic;
  }
  // Programs disagree on whether there was a year 0.
  if (year < (calendar == julian ? 1 : 0) || month < 1 || month > 12) return std::nullopt;
  const auto leap_years_before = [&](int64_t end) -> int64_t {
    const int64_t julian_ones = ceil_div(end, 4);
    if (calendar == proleptic) return julian_ones - ceil_div(end, 100) + ceil_div(end, 400);
    return calendar == julian ? julian_ones : calendar == all_leap ? end : 0;
  };
  const auto leap_day = static_cast<int>(leap_years_before(year + 1) - leap_years_before(year));
  std::array months{31, 28 + leap_day, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31};
  if (calendar == days_360) months.fill(30);
  if (day < 1 || day > months[month - 1]) return std::nullopt;
  return int64_t{year} * (calendar == days_360 ? 360 : 365) + leap_years_before(year) +
         std::reduce(months.begin(), months.begin() + month - 1) + day -
         (calendar == julian ? 2 : 0);
}

// A `units` such as "hours since 1900-01-01 00:00:00".
struct Clock {
  long double tick;
  int64_t day;
  long double within_day;
};

std::optional<Clock> clock_of(const std::string& units, Calendar calendar) {
  static const std::regex kForm{R"( *(\w+) +since +(\d{1,6})-(\d\d?)-(\d\d?))"
                                R"((?:[ t]+(\d\d?)(?::(\d\d?)(?::(\d\d?(?:\.\d*)?))?)?)?)"
                                R"( *(?:z|utc|gmt|([+-])(\d\d?)(?::?(\d\d))?)? *)"};
  constexpr size_t kLongest = 100;
  const std::string text = lower_case(units);
  std::smatch parts;
  if (text.size() > kLongest || !std::regex_match(text, parts, kForm)) return std::nullopt;
  const auto whole = [&](int k) { return parts[k].matched ? std::stoi(parts[k]) : 0; };
  const std::optional<long double> tick = span_named(parts[1]);
  const std::optional<int64_t> day = day_number({whole(2), whole(3), whole(4)}, calendar);
  if (!tick || !day) return std::nullopt;
  double seconds = 0;
  std::from_chars(std::to_address(parts[7].first), std::to_address(parts[7].second), seconds);
  const int zone = (parts[8] == "-" ? -1 : 1) * (60 * whole(9) + whole(10));
  return Clock{*tick, *day, (60 * whole(5) + whole(6) - zone) * 60e9L + std::round(seconds * 1e9L)};
}

}  // namespace

std::optional<std::vector<long double>> in_units_of(const Coordinate& like,
                                                    const Coordinate& times) {
  const std::optional<Calendar> calendar = calendar_of(like);
  const std::optional<Calendar> own = calendar_of(times);
  if (!calendar || !own) return std::nullopt;
  if (calendar == own && like.text("units") == times.text("units")) return times.values;
  const std::optional<Clock> to = clock_of(like.text("units"), *calendar);
  const std::optional<Clock> from = clock_of(times.text("units"), *own);
  if (!to || !from || std::max(*calendar, *own) > (calendar == own ? *own : Calendar::proleptic))
    return std::nullopt;
  const long double ahead = (from->day - to->day) * kDay + from->within_day - to->within_day;
  const long double reform = (day_number(kFirstGregorian, *own).value_or(0) - from->day) * kDay;
  std::vector<long double> values;
  for (const long double value : times.values) {
    // The standard calendar and the proleptic one give the same dates only since the reform.
    if (calendar != own && value * from->tick + from->within_day < reform) return std::nullopt;
    values.push_back((value * from->tick + ahead) / to->tick);
  }
  return values;
}

}  // namespace flowrun
