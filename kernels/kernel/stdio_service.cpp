#include "kernels/kernel/stdio_service.hpp"

#include <unistd.h>

#include "kernels/common/user_step.hpp"
#include "runtime/io/output_file.hpp"

namespace flowrun {

std::vector<hostcall::AllowedFile> allowed_files(const Node& node) {
  static const std::vector<Key> kKeys{{"read", Key::Takes::text, ""},
                                      {"write", Key::Takes::text, ""}};
  std::vector<hostcall::AllowedFile> files;
  for (const auto& [alias, field] : entries_of(node.args, "files")) {
    if (field.item().keys.empty()) field.refuse("expected {read: PATH} or {write: PATH}");
    const Args access{field.item(), "an entry of files", kKeys};
    const bool reads = access.has("read");
    const bool writes = access.has("write");
    const Field path = access[writes ? "write" : "read"];
    if (path.text() == "-") path.refuse("a kernel has no standard input, and prints with printf");
    if (reads && access["read"].text() != path.text())
      field.refuse("read and write must name the same file");
    if (reads) files.push_back({path.text(), hostcall::Access::kRead, alias});
    if (!writes) {
      node.lowering.read_paths.push_back(path.text());
      continue;
    }
    require_single_run(node.job.settings, "its kernel writes a file itself");
    files.push_back({path.text(), hostcall::Access::kWrite, alias});
    const OutputFile file =
        path.blame([&] { return OutputFile{path.text(), OutputFile::Existing::fill}; });
    node.lowering.written_paths.emplace_back(file.target(), path.item().at);
  }
  return files;
}

StdioService::StdioService(const Node& node, std::vector<hostcall::AllowedFile> files)
    : service_{options_for(node, std::move(files))} {
  const auto state = static_cast<int64_t>(hostcall::ChannelSize::device_bytes());
  memory.host = static_cast<int64_t>(service_.channel_size().mapped_bytes());
  (node.graph.site().place == Place::cuda ? memory.device : memory.host) += state;
}

hostcall::Options StdioService::options_for(const Node& node,
                                            std::vector<hostcall::AllowedFile> files) {
  hostcall::Options options{std::move(files)};
  // A job is lowered once before it is planned, so later nodes' outputs are known too.
  for (const auto& written : node.lowering.written_paths) {
    if (written.first == "-") options.output = STDERR_FILENO;
  }
  if (node.job.settings.trial) options.output = STDERR_FILENO;
  if (options.files.empty()) options.channel.piece_bytes = 4096;
  options.on_error = [this, label = node.label()](const hostcall::Error& error) {
    const std::string message = fmt::format("{}: {}", label, error.what());
    const bool lost_output = error.cause() == hostcall::Error::Cause::kIo;
    fail_(lost_output ? std::make_exception_ptr(IoError{message})
                      : std::make_exception_ptr(Error{message}));
  };
  return options;
}

void StdioService::start(std::function<void(std::exception_ptr)> fail) { fail_ = std::move(fail); }

void StdioService::finish() {
  try {
    service_.finish();
  } catch (const hostcall::Error&) {
    // on_error has reported it
  }
}

}  // namespace flowrun
