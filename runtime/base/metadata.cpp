#include "runtime/base/metadata.hpp"

#include <fmt/chrono.h>

#include <cmath>
#include <ctime>
#include <flowrun/errors.hpp>
#include <set>

namespace flowrun {
namespace {

using Unit = Scale::Unit;

// Facts about a recording as a whole. Any other may describe the values or the shape.
const std::set<std::string_view> kLastingText{
    "author", "datetime", "description", "hw", "license", "rawdatafile", "recorder", "source_name"};
const std::set<std::string_view> kLastingNumbers{
    "az_start", "barycentric", "center_frequency", "ibeam",   "machine_id", "nbeams",
    "period",   "refdm",       "pulsarcentric",    "src_dej", "src_raj",    "telescope_id",
    "tstart",   "za_start"};

// An ISO 8601 time in UTC, some seconds later.
std::optional<std::string> later(const std::string& datetime, double seconds) {
  constexpr double kLongestShift = 1e10;
  std::tm time{};
  const char* rest = strptime(datetime.c_str(), "%Y-%m-%dT%H:%M:%S", &time);
  if (rest == nullptr || !datetime.ends_with('Z') || !(std::abs(seconds) < kLongestShift))
    return std::nullopt;
  if (*rest == '.') ++rest;
  for (double digit = 0.1; *rest >= '0' && *rest <= '9'; digit /= 10)
    seconds += digit * (*rest++ - '0');
  constexpr int64_t kPerSecond = 1'000'000'000;
  const double whole = std::floor(seconds);
  const int64_t nanoseconds = std::llround((seconds - whole) * kPerSecond);
  return fmt::format("{:%Y-%m-%dT%H:%M:%S}.{:09}Z",
                     fmt::gmtime(timegm(&time) + std::llround(whole) + nanoseconds / kPerSecond),
                     nanoseconds % kPerSecond);
}

// Moves the time of the first frame, or forgets it if `seconds` is NaN.
void delay(MetaEntries& facts, double seconds) {
  constexpr double kSecondsPerDay = 86400;
  if (auto days = facts.extract("tstart"); days && !std::isnan(seconds))
    facts["tstart"] = *number_in(days.mapped()) + seconds / kSecondsPerDay;
  if (auto old = facts.extract("datetime")) {
    if (const auto moved = later(std::get<std::string>(old.mapped()), seconds))
      facts["datetime"] = *moved;
  }
}

// The array's last axis of frequency, or else its last axis.
size_t frequency_axis(const Metadata& meta, size_t rank) {
  for (size_t k = meta.axes.size(); k-- > 0;) {
    if (meta.axes[k].is_frequency()) return k;
  }
  return rank - 1;
}

void set_time(Metadata& meta, bool is_rate, double value) {
  if (value <= 0) throw InputError{"it must be positive"};
  const Scale old = meta.axis(0);
  // A file that gives both the rate and the spacing keeps the rate's digits.
  if (!is_rate && old.is_time() && old.step() == value) return;
  meta.set_axis(
      0, {Unit::seconds, old.is_time() ? old.start : 0, is_rate ? 1 : value, is_rate ? value : 1});
}

void set_frequency(Metadata& meta, size_t axis, Unit unit, bool is_step, double value) {
  const Scale old = meta.axis(axis);
  Scale scale = old.is_frequency() ? old.in(unit) : Scale{unit, NAN, NAN};
  if (is_step) scale.count = 1;
  (is_step ? scale.span : scale.start) = value;
  meta.set_axis(axis, scale);
}

}  // namespace

Scale Scale::in(Unit other) const {
  constexpr double kMega = 1e6;
  if (other == unit) return *this;
  return other == Unit::hertz ? Scale{other, start * kMega, span * kMega, count}
                              : Scale{other, start / kMega, span, count * kMega};
}

std::optional<double> number_in(const MetaValue& value) {
  if (const int64_t* whole = std::get_if<int64_t>(&value)) return static_cast<double>(*whole);
  if (const double* real = std::get_if<double>(&value)) return *real;
  return std::nullopt;
}

const std::vector<std::string>& axis_entry_names() {
  static const std::vector<std::string> kNames{"sample_rate", "tsamp",           "fch1",
                                               "foff",        "first_frequency", "frequency_step"};
  return kNames;
}

bool is_text_entry(const std::string& name) { return kLastingText.contains(name); }

bool is_numeric_entry(const std::string& name) {
  return kLastingNumbers.contains(name) || std::ranges::count(axis_entry_names(), name) > 0;
}

void Metadata::set_axis(size_t k, const Scale& scale) {
  axes.resize(std::max(axes.size(), k + 1));
  axes[k] = scale;
}

void Metadata::slice(size_t k, double first, double step) {
  Scale scale = axis(k);
  if (k == 0 && (first != 0 || step < 0))
    delay(facts, scale.is_time() && step > 0 ? first * scale.step() : NAN);
  scale.start += first * scale.step();
  set_axis(k, scale.stretched(step));
}

MetaEntries Metadata::entries() const {
  MetaEntries all = facts;
  const auto add = [&](const char* name, double value) {
    if (std::isfinite(value)) all[name] = value;
  };
  if (axis(0).is_time()) {
    add("sample_rate", std::abs(axis(0).rate()));
    add("tsamp", std::abs(axis(0).step()));
  }
  if (const Scale channels = axis(frequency_axis(*this, 1)); channels.is_frequency()) {
    add(channels.unit == Unit::hertz ? "first_frequency" : "fch1", channels.start);
    add(channels.unit == Unit::hertz ? "frequency_step" : "foff", channels.step());
  }
  return all;
}

std::optional<double> Metadata::number(const std::string& name) const {
  const MetaEntries all = entries();
  const auto found = all.find(name);
  return found == all.end() ? std::nullopt : number_in(found->second);
}

void Metadata::set(const std::string& name, const MetaValue& value, size_t rank) {
  const double number = number_in(value).value_or(NAN);
  if (is_numeric_entry(name) && !std::isfinite(number))
    throw InputError{"it must be a finite number"};
  if (is_text_entry(name) && number_in(value)) throw InputError{"it must be text"};
  if (std::ranges::count(axis_entry_names(), name) == 0) {
    facts[name] = value;
  } else if (rank == 0) {
    throw InputError{"a scalar has no axis for it to describe"};
  } else if (name == "sample_rate" || name == "tsamp") {
    set_time(*this, name == "sample_rate", number);
  } else {
    set_frequency(*this, frequency_axis(*this, rank),
                  name == "fch1" || name == "foff" ? Unit::megahertz : Unit::hertz,
                  name == "foff" || name == "frequency_step", number);
  }
}

void Metadata::adopt(const std::string& name, const MetaValue& value, size_t rank) {
  try {
    set(name, value, rank);
  } catch (const InputError&) {
    // Writers put 0 for a rate that they don't know.
  }
}

Metadata Metadata::lasting() const {
  Metadata rest{{}, facts, wav_dtype, unscaled};
  std::erase_if(rest.facts, [](const auto& fact) {
    return !kLastingText.contains(fact.first) && !kLastingNumbers.contains(fact.first);
  });
  return rest;
}

}  // namespace flowrun
