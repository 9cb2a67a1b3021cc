#pragma once

#include "kernels/common/user_step.hpp"

namespace flowrun {

// Makes a step of the user's kernel on these streams, each extended by this halo.
using MakeStep = std::function<std::shared_ptr<UserStep>(std::span<const Stream>, const Halo&)>;

// Applies a kernel `steps` times, each time to its own result in place of the first stream. With
// `effects`, no frame is computed twice.
Stream iterated(const Node& node, std::vector<Stream> streams, const Halo& halo, int64_t steps,
                bool effects, const MakeStep& make);

}  // namespace flowrun
