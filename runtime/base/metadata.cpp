#include "runtime/base/metadata.hpp"

#include <fmt/chrono.h>

#include <cmath>
#include <ctime>
#include <flowrun/errors.hpp>
#include <span>

namespace flowrun {
namespace {

using Unit = Scale::Unit;

// Facts about a recording as a whole. Any other may describe the values or the shape.
constexpr std::string_view kLastingText[]{"INSTRUME", "OBJECT",      "OBSERVER",    "TELESCOP",
                                          "author",   "datetime",    "description", "hw",
                                          "license",  "rawdatafile", "recorder",    "source_name"};
constexpr std::string_view kLastingNumbers[]{
    "az_start", "barycentric", "center_frequency", "ibeam",   "machine_id", "nbeams",
    "period",   "refdm",       "pulsarcentric",    "src_dej", "src_raj",    "telescope_id",
    "tstart",   "za_start"};

bool is_among(std::span<const std::string_view> names, std::string_view name) {
  return std::ranges::count(names, name) > 0;
}

// Which library a safetensors file is for. Loaders refuse a file that doesn't say.
bool names_framework(const std::string& name, const MetaValue& value) {
  constexpr std::string_view kFrameworks[]{"flax", "mlx", "np", "paddle", "pt", "tf"};
  const auto* text = std::get_if<std::string>(&value);
  return name == "format" && text != nullptr && is_among(kFrameworks, *text);
}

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

// As it would be, had it started some seconds later. NaN makes its times unknown.
Capture delayed(Capture capture, double seconds) {
  constexpr double kSecondsPerDay = 86400;
  if (seconds == 0) return capture;
  if (std::isnan(seconds)) capture.tstart.reset();
  if (capture.tstart) *capture.tstart += seconds / kSecondsPerDay;
  if (capture.datetime) capture.datetime = later(*capture.datetime, seconds);
  return capture;
}

std::vector<Capture> stated_captures(const Metadata& meta, const Scale& scale) {
  std::vector<Capture> all = scale.captures ? *scale.captures : std::vector<Capture>(1);
  const auto datetime = meta.facts.find("datetime");
  all[0] = {scale.start, all[0].center_frequency, meta.number("tstart")};
  if (datetime != meta.facts.end()) all[0].datetime = std::get<std::string>(datetime->second);
  if (const std::optional<double> centre = meta.number("center_frequency")) {
    for (Capture& capture : all) capture.center_frequency = centre;
  }
  return all;
}

// The captures of the entries first + k * step of an axis, each placed at its first k.
std::vector<Capture> captures_in_slice(const Metadata& meta, const Scale& scale, double first,
                                       double step, std::optional<int64_t> count) {
  std::vector<Capture> kept;
  for (const Capture& capture : stated_captures(meta, scale)) {
    const double place = kept.empty() ? 0 : (capture.at - scale.start) / scale.step();
    const double rounding = kept.empty() ? 0 : 1e-9 + 1e-15 * std::abs(capture.at / scale.step());
    const double k = std::max(0.0, std::ceil((place - rounding - first) / step));
    if (k > 0 && count && k >= static_cast<double>(*count)) break;
    if (!kept.empty() && kept.back().at == k) kept.pop_back();
    const double skipped = first + k * step - place;
    const double seconds = scale.is_time() ? skipped * scale.step() : NAN;
    kept.push_back(delayed(capture, std::abs(skipped) <= rounding ? 0 : seconds));
    kept.back().at = k;
  }
  return kept;
}

// The facts become the first capture's times, and the frequency that all of them share.
void store_captures(Metadata& meta, size_t axis, std::vector<Capture> captures) {
  const auto state = [&](const char* name, const auto& value) {
    meta.facts.erase(name);
    if (value) meta.facts[name] = *value;
  };
  const Capture& first = captures[0];
  state("tstart", first.tstart);
  state("datetime", first.datetime);
  const bool is_retuned = std::ranges::any_of(captures, [&](const Capture& capture) {
    return capture.center_frequency != first.center_frequency;
  });
  state("center_frequency", is_retuned ? std::nullopt : first.center_frequency);
  Scale scale = meta.axis(axis);
  for (Capture& capture : captures) capture.at = scale.start + capture.at * scale.step();
  scale.captures =
      captures.size() > 1 ? std::make_shared<std::vector<Capture>>(std::move(captures)) : nullptr;
  meta.set_axis(axis, scale);
}

void change_captures(Metadata& meta, void (*change)(Capture&)) {
  for (Scale& scale : meta.axes) {
    if (!scale.captures) continue;
    const auto changed = std::make_shared<std::vector<Capture>>(*scale.captures);
    std::ranges::for_each(*changed, change);
    scale.captures = changed;
  }
}

// The array's last axis of frequency, or else its last axis, unless that is its axis of time.
size_t frequency_axis(const Metadata& meta, size_t rank) {
  for (size_t k = meta.axes.size(); k-- > 0;) {
    if (meta.axes[k].is_frequency()) return k;
  }
  return rank == 1 && meta.axis(0).is_time() ? 1 : rank - 1;
}

void set_time(Metadata& meta, size_t rank, bool is_rate, double value) {
  if (value <= 0) throw InputError{"it must be positive"};
  const Scale old = meta.axis(0);
  // A file that gives both the rate and the spacing keeps the rate's digits.
  if (!is_rate && old.is_time() && old.step() == value) return;
  if (rank == 1 && old.is_frequency()) meta.set_axis(1, {old.unit, old.start, old.span, old.count});
  std::vector<Capture> captures = meta.captures({});
  meta.set_axis(0, {Unit::seconds,
                    old.is_time() ? old.start : 0,
                    is_rate ? 1 : value,
                    is_rate ? value : 1,
                    {},
                    old.dimension});
  if (old.captures) meta.set_captures(std::move(captures));
}

void set_frequency(Metadata& meta, size_t axis, Unit unit, bool is_step, double value) {
  const Scale old = meta.axis(axis);
  Scale scale = old.is_frequency() ? old.in(unit) : Scale{unit, NAN, NAN};
  scale.dimension = old.dimension;
  if (is_step) scale.count = 1;
  (is_step ? scale.span : scale.start) = value;
  meta.set_axis(axis, scale);
}

}  // namespace

Scale Scale::stretched(double times, double over) const {
  return {unit, start, span * times, count * over, captures, dimension.sliced(0, times / over)};
}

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

bool is_text_entry(const std::string& name) { return is_among(kLastingText, name); }

bool is_numeric_entry(const std::string& name) {
  return is_among(kLastingNumbers, name) || std::ranges::count(axis_entry_names(), name) > 0;
}

void Metadata::set_axis(size_t k, const Scale& scale) {
  axes.resize(std::max(axes.size(), k + 1));
  axes[k] = scale;
}

void Metadata::slice(size_t k, double first, double step, std::optional<int64_t> count) {
  const Scale old = axis(k);
  Scale scale = old.stretched(step);
  scale.start += first * old.step();
  scale.captures = nullptr;
  scale.dimension = old.dimension.sliced(first, step, count);
  set_axis(k, scale);
  if (!old.is_time() && (k > 0 || old.is_frequency())) return;
  // Where time is spread over two axes, a slice of one may cross a gap that the other describes.
  const bool may_cross_gap = first != 0 && std::ranges::any_of(axes, [](const Scale& other) {
                               return other.captures != nullptr;
                             });
  if (step < 0 || std::isnan(first) || may_cross_gap) {
    forget_start();
  } else {
    store_captures(*this, k, captures_in_slice(*this, old, first, step, count));
  }
  if (step < 0) forget_tuning();  // the spectrum is mirrored
}

std::vector<Capture> Metadata::captures(std::optional<int64_t> frames) const {
  return captures_in_slice(*this, axis(0), 0, 1, frames);
}

void Metadata::set_captures(std::vector<Capture> by_frame) {
  store_captures(*this, 0, std::move(by_frame));
}

void Metadata::forget_start() {
  facts.erase("tstart");
  facts.erase("datetime");
  change_captures(*this,
                  [](Capture& capture) { capture = {capture.at, capture.center_frequency}; });
}

void Metadata::forget_tuning() {
  facts.erase("center_frequency");
  change_captures(*this, [](Capture& capture) { capture.center_frequency.reset(); });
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
  const auto number_among = [&](const MetaEntries& all) {
    const auto found = all.find(name);
    return found == all.end() ? std::nullopt : number_in(found->second);
  };
  return std::ranges::count(axis_entry_names(), name) > 0 ? number_among(entries())
                                                          : number_among(facts);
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
    set_time(*this, rank, name == "sample_rate", number);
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
    return !is_among(kLastingText, fact.first) && !is_among(kLastingNumbers, fact.first) &&
           !names_framework(fact.first, fact.second);
  });
  return rest;
}

void Metadata::keep_quantity(const Metadata& of) {
  // The attributes of packed numbers describe what they would be unpacked.
  for (const char* name : {"scale_factor", "add_offset", "BSCALE"}) {
    if (of.facts.contains(name)) return;
  }
  for (const char* name : {"units", "calendar", "long_name", "standard_name"}) {
    if (of.facts.contains(name)) facts[name] = of.facts.at(name);
  }
}

void Metadata::keep_units(const Metadata& of) {
  Metadata quantity;
  quantity.keep_quantity(of);
  const auto* units = std::get_if<std::string>(&quantity.facts["units"]);
  // Dates have no sum, and their differences are no dates.
  if (units != nullptr && units->find(" since ") == std::string::npos) facts["units"] = *units;
}

}  // namespace flowrun
