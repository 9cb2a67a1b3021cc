#include <dlfcn.h>

#include "kernels/common/user_step.hpp"
#include "kernels/ops.hpp"
#include "kernels/plugin/libraries.hpp"
#include "kernels/plugin/operation.hpp"

namespace flowrun {
namespace {

void check(const char* failure) {
  if (failure != nullptr) throw Error{failure};
}

// The library stays loaded, since it may keep threads and exit handlers.
const flowrun_plugin* load(const Node& node) {
  const Field library = node.args["library"];
  const Field entry = node.args["entry"];
  const std::string path = absolute(node.job.folder / library.text());
  void* handle = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
  if (handle == nullptr) library.refuse(dlerror());
  std::ranges::copy(library.blame([&] { return loaded_files(handle); }),
                    std::back_inserter(node.lowering.read_paths));
  const auto* plugin = static_cast<const flowrun_plugin*>(dlsym(handle, entry.text().c_str()));
  if (plugin == nullptr)
    entry.refuse(fmt::format("'{}' has no FLOWRUN_PLUGIN({})", library.text(), entry.text()));
  if (plugin->version != FLOWRUN_PLUGIN_VERSION) {
    entry.refuse(
        fmt::format("'{}' is not a plugin of version {}; build it with this flowrun's "
                    "<flowrun/plugin.h>",
                    entry.text(), FLOWRUN_PLUGIN_VERSION));
  }
  return plugin;
}

// A library is loaded once for the whole process, and so is what keeps its callers apart.
std::mutex& one_call_of(const flowrun_plugin* plugin) {
  static std::mutex mutex;
  static std::map<const flowrun_plugin*, std::mutex> mutexes;
  const std::scoped_lock lock{mutex};
  return mutexes[plugin];
}

Operation operation_of(const flowrun_plugin* plugin) {
  Operation operation{.run = nullptr, .flags = plugin->flags, .close = plugin->close};
  if (plugin->run != nullptr)
    operation.run = [=](const Chunk& chunk) { check(plugin->run(&chunk)); };
  if (plugin->shape != nullptr)
    operation.shape = [=](const flowrun_node& node, flowrun_shape& shape) {
      check(plugin->shape(&node, &shape));
    };
  if (plugin->workspace != nullptr)
    operation.workspace = [=](const flowrun_node& node, int64_t frames) {
      return plugin->workspace(&node, frames);
    };
  if (plugin->open != nullptr) {
    operation.open = [=](const flowrun_node& node) {
      void* state = nullptr;
      check(plugin->open(&node, &state));
      return state;
    };
  }
  return operation;
}

Stream lower(const Node& node) {
  const flowrun_plugin* plugin = node.once([&] { return load(node); });
  Operation operation = operation_of(plugin);
  operation.reserve = node.args["reserve"].size();
  if (node.args["memory"].text() == "device") {
    operation.memory = Operation::Memory::device;
  } else {
    operation.flags |= FLOWRUN_BLOCKING;  // it most likely waits for copies of its own
  }
  return lower_operation(node, operation, one_call_of(plugin));
}

}  // namespace

OpSpec plugin_op() {
  return {
      "plugin",
      "Your own shared library, called for each chunk. See docs/plugins.md.",
      Arity::several,
      {{"library", Takes::text, "A shared library, relative to the job.", "", true},
       {"entry", Takes::text, "The name given to FLOWRUN_PLUGIN.", "", true},
       user_params_key(),
       {"memory", Takes::choice, "Where its pointers point.", "device", false, {"device", "host"}},
       {"reserve", Takes::size, "GPU memory that each call allocates for itself.", "0"}},
      lower};
}

}  // namespace flowrun
