#include "apps/flowrun/reference.hpp"

namespace flowrun {
namespace {

std::string default_text(const Key& key) { return key.required ? "required" : key.fallback; }

std::string choices_text(const Key& key) {
  if (key.choices.empty() || key.name == "dtype") return "";
  return fmt::format(" One of `{}`.", fmt::join(key.choices, "`, `"));
}

std::string table_of(std::span<const Key> keys) {
  std::string text = keys.empty() ? "" : "\n| key | default | meaning |\n|---|---|---|\n";
  for (const Key& key : keys)
    text += fmt::format("| `{}` | {} | {}{} |\n", key.name, default_text(key), key.help,
                        choices_text(key));
  return text;
}

}  // namespace

std::string list_ops(const Registry& registry) {
  std::string text;
  for (const OpSpec& op : registry) text += fmt::format("{:<12}{}\n", op.name, op.summary);
  return text;
}

std::string describe_op(const OpSpec& op) {
  std::string text = fmt::format("{}: {}\n", op.name, op.summary);
  for (const Key& key : op.keys) {
    const std::string fallback = default_text(key).empty() ? "" : " [" + default_text(key) + "]";
    text += fmt::format("  {:<14}{}{}{}\n", key.name, key.help, choices_text(key), fallback);
  }
  return text;
}

std::string reference_page(const Registry& registry) {
  std::string text =
      "# Reference\n\n`flowrun ops --markdown` generates this page. [jobs.md](jobs.md) explains "
      "the terms.\n";
  text += "\n## Top level\n" + table_of(job_keys());
  text +=
      "\n## Runtime\n\nEach key is also a flag, as in `--device-memory 1GiB`, and flags beat the "
      "job file.\n" +
      table_of(runtime_keys());
  text += "\n## Every node\n" + table_of(common_keys());
  for (const OpSpec& op : registry)
    text += fmt::format("\n## {}\n\n{}\n{}", op.name, op.summary, table_of(op.keys));
  return text;
}

}  // namespace flowrun
