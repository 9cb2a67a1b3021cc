// The frequencies that a designed filter lets through, as `fir` and `iir` are given them.
#pragma once

#include "runtime/job/keys.hpp"

namespace flowrun {

// Its edges are fractions of the Nyquist frequency, between 0 and 1.
struct Passband {
  enum class Form : std::uint8_t { lowpass, highpass, band, stop };

  Form form;
  double low;
  double high = low;  // another only for `band` and `stop`
};

// `own` and the four keys that name a form.
std::vector<Key> with_passband_keys(std::vector<Key> own);
// From the one such key that `design`, the value of `field`, must have.
Passband passband_of(const Field& field, const Args& design, double nyquist);

// A frequency that must lie below `nyquist`, as a fraction of it.
double fraction_of_nyquist(const Field& field, double nyquist);
double positive_number(const Field& field);

}  // namespace flowrun
