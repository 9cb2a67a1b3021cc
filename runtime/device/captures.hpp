#pragma once

namespace flowrun {

// For a thread that frees GPU memory in the background. Its calls would otherwise spoil a CUDA
// graph that the host program happened to be capturing.
void keep_clear_of_captures();

}  // namespace flowrun
