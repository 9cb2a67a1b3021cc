#pragma once

#include <functional>
#include <string>

namespace flowrun {

// Tries what the cache held. If it returns false, that is built again.
using IsUsable = std::function<bool(const std::string& code)>;

// The result of `build`, kept on disk under `key`, which must hold all that it depends on.
// The folder is $FLOWRUN_CACHE, or else flowrun under the user's cache folder. If it can't be
// written, every call builds. Of processes that miss together, one builds and the others wait.
// It is trimmed to $FLOWRUN_CACHE_SIZE before each addition.
// What was installed in lib/flowrun/kernels is found too. `what` names it in the log.
std::string cached_code(const char* what, const std::string& key,
                        const std::function<std::string()>& build, const IsUsable& is_usable = {});

}  // namespace flowrun
