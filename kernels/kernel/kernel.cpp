#include <dlfcn.h>

#include <cctype>

#include "kernels/expr/elementwise.hpp"
#include "kernels/kernel/host_compiler.hpp"
#include "kernels/kernel/iterated.hpp"
#include "kernels/kernel/program.hpp"
#include "kernels/kernel/records.hpp"
#include "kernels/kernel/stdio_service.hpp"
#include "kernels/kernel/table.hpp"
#include "kernels/ops.hpp"
#include "runtime/base/text.hpp"

namespace flowrun {
namespace {

// What a node reads from disk, once.
struct Loaded {
  KernelEntry entry;
  std::vector<TableMaker> tables;
  std::vector<hostcall::AllowedFile> files;
};

// Neither compiler has 16-bit floats without a header.
DType computed_as(DType dtype) {
  return dtype == DType::float16 || dtype == DType::bfloat16 ? DType::float32 : dtype;
}

Stream widened(Builder& graph, const Stream& in) {
  return computed_as(in.dtype()) == in.dtype() ? in : graph.convert(in, DType::float32);
}

class KernelStep final : public UserStep {
 public:
  KernelStep(const Node& node, const Loaded& loaded, std::span<const Stream> streams,
             const Halo& halo, const Result& result, const std::optional<Result>& record = {})
      : UserStep{node.graph, streams, halo, result},
        style_{.loops = !loaded.entry.function.global,
               .shared_bytes = static_cast<int>(node.args["shared_memory"].size())},
        threads_per_frame_{node.args.has("threads_per_frame")
                               ? node.args["threads_per_frame"].integer(1, 1 << 30)
                               : granule / (record ? bytes_of(record->dtype, 1) : 1)} {
    if (record) chunking = OnePerChunk{8};
    for (const TableMaker& make : loaded.tables)
      add_table(node.graph, widened(node.graph, make(node.graph, streams[0].value.precision)));
    program_ =
        kernel_program(loaded.entry, *this, node.graph.site().tuning.threads_per_block, record);
    params_ = param_words(loaded.entry);
    if (!loaded.entry.source.uses_stdio) return;
    user.service = stdio_ = std::make_shared<StdioService>(node, loaded.files);
    user.calls = Calls::blocking;
    user.has_effects = true;
    hints.cost *= 12;  // the compiler can't vectorise a loop that may print
  }

  Kernel cpu_kernel(int64_t) const override {
    if (!style_.loops) throw InputError{"a __global__ function runs only on a real GPU"};
    const std::shared_ptr<void> library = compile_and_load(program_);
    auto* link = static_cast<hostcall::Link*>(dlsym(library.get(), hostcall::kLinkSymbol));
    if (link != nullptr) *link = stdio_->service().attach_cpu();
    const auto entry = reinterpret_cast<bool (*)(const void*)>(dlsym(library.get(), kEntry));
    return [this, library, entry](const Launch& launch) {
      // A failed assertion has already failed the job, unless that was stopping anyway.
      if (!entry(packed(launch).data())) throw Cancelled{};
    };
  }

  std::string cuda_source() const override { return program_; }

  Kernel cuda_kernel(const Module& module, int64_t) const override {
    if (stdio_) module.connect(stdio_->service());
    return [this, entry = module.raw_function(kEntry, style_)](const Launch& launch) {
      entry(packed(launch).data(), input_frames(launch).size() * threads_per_frame_, launch.stream);
    };
  }

 private:
  static constexpr const char* kEntry = "flowrun_entry";

  // The driver's Call.
  std::vector<std::intptr_t> packed(const Launch& launch) const {
    const Range frames = input_frames(launch);
    std::vector<std::intptr_t> words{frames.begin, frames.size(),
                                     reinterpret_cast<std::intptr_t>(launch.out.data)};
    for (const void* in : input_pointers(launch))
      words.push_back(reinterpret_cast<std::intptr_t>(in));
    words.insert(words.end(), params_.begin(), params_.end());
    return words;
  }

  LaunchStyle style_;
  int64_t threads_per_frame_;
  std::string program_;
  std::vector<std::intptr_t> params_;
  std::shared_ptr<StdioService> stdio_;
};

KernelEntry load_entry(const Node& node) {
  const Field path = node.args["source"];
  const Field entry = node.args["entry"];
  const std::string name = entry.text();
  const auto allowed = [](unsigned char c) { return std::isalnum(c) != 0 || c == '_' || c == ':'; };
  if (name.empty() || name.ends_with(':') || !std::ranges::all_of(name, allowed))
    entry.refuse(fmt::format("'{}' is not the name of a function", name));
  const std::string given = path.text();
  const bool is_code = given.find('\n') != std::string::npos ||
                       (given.find('(') != std::string::npos &&
                        given.find('}') != std::string::npos && !given.ends_with(".cu"));
  UserSource source = path.blame([&] {
    return is_code ? UserSource::load(node.job.folder / "source", given)
                   : UserSource::load(node.job.folder / given);
  });
  std::ranges::copy(source.files, std::back_inserter(node.lowering.read_paths));
  const auto function = source.find(name.substr(name.rfind(':') + 1));
  if (!function)
    entry.refuse(
        fmt::format("there is no function '{}' in '{}'", name, is_code ? "source" : given));
  std::vector<std::string> inputs(node.inputs.size());
  if (node.args.has("in") && !node.args["in"].item().keys.empty()) inputs = node.input_names;
  return {std::move(source), name, *function, user_params(node.args), inputs, {}};
}

Loaded load(const Node& node) {
  Loaded loaded{load_entry(node), {}, allowed_files(node)};
  for (const auto& [name, table] : entries_of(node.args, "tables")) {
    loaded.entry.tables.push_back(name);
    loaded.tables.push_back(load_table(node, table));
  }
  if (!loaded.files.empty() && !loaded.entry.source.uses_stdio)
    node.args["files"].refuse(
        "the source doesn't include <flowrun/stdio.cuh>, so it can't open files");
  for (const char* key : {"shared_memory", "threads_per_frame"}) {
    if (node.args.has(key) && !loaded.entry.function.global)
      node.args[key].refuse("this is only for a __global__ function");
  }
  if (node.args["shared_memory"].size() > MiB)
    node.args["shared_memory"].refuse("no GPU has that much");
  return loaded;
}

Halo halo_of(const Args& args) {
  Halo halo = halo_sides(args);
  if (args.has("halo")) halo.boundary = boundary_of(args);
  return halo;
}

Stream on_records(const Node& node, const Loaded& loaded, const UserStep::Result& record) {
  if (node.inputs.size() > 1) throw InputError{"ragged records must be a kernel's only input"};
  if (node.args.has("halo")) node.args["halo"].refuse("ragged records have no halo");
  if (steps_of(node.args) > 1) node.args["steps"].refuse("ragged records take only one step");
  if (loaded.entry.function.global)
    node.args["entry"].refuse("ragged records need a function of one record, not a __global__ one");
  Builder& graph = node.graph;
  const int64_t bytes = bytes_of(record.dtype, elements(record.frame));
  const auto [bins, frames] = BinnedRecords{node, bytes};
  const UserStep::Result results{DType::uint8, {bins->options().room.result}};
  const auto step =
      std::make_shared<KernelStep>(node, loaded, std::array{frames}, Halo{}, results, record);
  step->hints.cost *= static_cast<double>(frames.frame_size()) / static_cast<double>(step->granule);
  return graph.through_host(UserStep::add(node, step), in_input_order(bins, bytes),
                            std::make_shared<Store>(), record.dtype, record.frame,
                            graph.lengths().guess(frames.length) * step->granule / bytes);
}

Stream on_arrays(const Node& node, const Loaded& loaded, std::span<const Stream> streams,
                 const UserStep::Result& result) {
  for (const Key& key : record_keys()) {
    if (node.args.has(key.name)) node.args[key.name].refuse("this is only for ragged input");
  }
  if (loaded.entry.function.global)
    require_cuda(node, fmt::format("'{}' is a __global__ function", loaded.entry.name));
  const auto make = [&](std::span<const Stream> in, const Halo& halo) {
    return std::make_shared<KernelStep>(node, loaded, in, halo, result);
  };
  const int64_t steps = steps_of(node.args);
  if (steps == 1) return UserStep::add(node, make(streams, halo_of(node.args)));
  if (result.dtype != streams[0].dtype() || result.frame != streams[0].frame) {
    node.args["steps"].refuse(
        "each step reads the result of the one before, so that must have the first input's dtype "
        "and frame");
  }
  return iterated(node, {streams.begin(), streams.end()}, halo_of(node.args), steps,
                  loaded.entry.source.uses_stdio, make);
}

Stream lower(const Node& node) {
  const Loaded& loaded = node.once([&] { return load(node); });
  std::vector<Stream> streams;
  for (const Stream& in : node.inputs) streams.push_back(widened(node.graph, in));
  const DType dtype = node.args.has("dtype") ? node.args["dtype"].dtype() : streams[0].dtype();
  const Shape frame = node.args.has("frame") ? node.args["frame"].integers(1) : streams[0].frame;
  const UserStep::Result result{computed_as(dtype), frame};
  const Stream out = std::ranges::any_of(streams, &Stream::is_ragged)
                         ? on_records(node, loaded, result)
                         : on_arrays(node, loaded, streams, result);
  return out.dtype() == dtype ? out : node.graph.convert(out, dtype);
}

}  // namespace

OpSpec kernel_op() {
  Key dtype = result_dtype_key();
  dtype.help = "The output's type. By default, the first input's.";
  OpSpec op{
      "kernel",
      "Your own CUDA source, compiled when the job runs. See docs/kernels.md.",
      Arity::several,
      {{"source", Takes::text, "A .cu file, relative to the job, or the text of one.", "", true},
       {"entry", Takes::text, "A function of one element or frame, or a `__global__` one.", "",
        true},
       user_params_key(),
       dtype,
       {"frame", Takes::integers, "The output's frame. By default, the first input's."},
       {"halo", Takes::integers, "`[before, after]`: frames that it reads around its own."},
       boundary_key(),
       steps_key("How many times to apply it, each time to its result as the first input."),
       {"tables", Takes::anything,
        "A map of names to lists, files or `{dtype: int32, values: [1, 2]}`, loaded once."},
       {"files", Takes::anything, "What it may open: names for `{read: PATH}` or `{write: PATH}`."},
       {"shared_memory", Takes::size, "Dynamic shared memory for each block.", "0"},
       {"threads_per_frame", Takes::integer, "By default, one for each element of the output."}},
      lower,
      true};
  std::ranges::copy(record_keys(), std::back_inserter(op.keys));
  return op;
}

}  // namespace flowrun
