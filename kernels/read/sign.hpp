#pragma once

#include "kernels/read/layout.hpp"

namespace flowrun {

// Makes a filterbank's samples signed or unsigned, as the key `signed` says. Without it, a sign
// that is in doubt is taken from the first samples, if they plainly fit only one. Otherwise it
// throws.
void settle_sign(const Args& args, InputLayout& layout, const BytesUpTo& first_samples);

}  // namespace flowrun
