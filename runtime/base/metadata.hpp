#pragma once

#include "runtime/base/dimension.hpp"
#include "runtime/base/range.hpp"

namespace flowrun {

// A stretch of a recording without a gap or a retuning: one of SigMF's captures, or one file of a
// list. Its times are those of its first frame.
struct Capture {
  double at = 0;  // where it starts
  std::optional<double> center_frequency{};
  std::optional<double> tstart{};
  std::optional<std::string> datetime{};
};

// Where an axis's entries lie in time or frequency. The step is a ratio, and the unit is the
// file's, so that a rate or a spacing that is only passed through keeps its every digit.
struct Scale {
  enum class Unit : std::uint8_t { none, seconds, hertz, megahertz };

  Unit unit = Unit::none;
  double start = 0;  // NaN if unknown
  double span = 1;   // of `count` steps
  double count = 1;
  // If a recording has several, placed in the units of `start`. The facts override the first one's
  // times, and every one's frequency.
  std::shared_ptr<const std::vector<Capture>> captures{};
  Dimension dimension{};

  bool is_time() const { return unit == Unit::seconds; }
  bool is_frequency() const { return unit >= Unit::hertz; }
  double step() const { return span / count; }
  double rate() const { return count / span; }
  Scale stretched(double times, double over = 1) const;  // from the same start
  Scale in(Unit other) const;                            // of frequency
};

std::optional<double> number_in(const MetaValue& value);

// What is known about an array besides its type and shape.
struct Metadata {
  // As users count them; those missing at the end are unknown. A series of scalars in time has the
  // frequency of its one channel on an axis past its last.
  std::vector<Scale> axes{};
  MetaEntries facts{};
  std::string wav_dtype{};  // the sample type of the .wav that it came from
  bool unscaled = false;    // it was read with `normalize: false`

  Scale axis(size_t k) const { return k < axes.size() ? axes[k] : Scale{}; }
  void set_axis(size_t k, const Scale& scale);
  // Keeps the entries first + k * step of an axis, up to `count` of them. `first` may be NaN.
  void slice(size_t k, double first, double step, std::optional<int64_t> count = {});

  // Those within the first frames of axis 0, placed by frame. There is always one at 0.
  std::vector<Capture> captures(std::optional<int64_t> frames) const;
  void set_captures(std::vector<Capture> by_frame);
  void forget_start();   // `tstart` and `datetime`, of every capture
  void forget_tuning();  // `center_frequency`, likewise

  // The facts, and the axes under the names that users know, such as `sample_rate`.
  MetaEntries entries() const;
  std::optional<double> number(const std::string& name) const;
  // The reverse of `entries`, for an array of this rank. Throws if the value can't be meant.
  void set(const std::string& name, const MetaValue& value, size_t rank);
  // The same for a file's own entry, which is left out if it makes no sense.
  void adopt(const std::string& name, const MetaValue& value, size_t rank);

  // What stays true whatever is done to the array.
  Metadata lasting() const;
  // Takes over what the values measure, for a result that consists of them or lies among them.
  void keep_quantity(const Metadata& of);
  // Takes over their `units` alone, for a sum or a difference of them.
  void keep_units(const Metadata& of);
};

// The names that `set` turns into scales.
const std::vector<std::string>& axis_entry_names();
// Whether an entry of this name is always text, or always a number.
bool is_text_entry(const std::string& name);
bool is_numeric_entry(const std::string& name);

}  // namespace flowrun
