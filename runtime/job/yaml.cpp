#include <fmt/format.h>
#include <yaml-cpp/eventhandler.h>
#include <yaml-cpp/yaml.h>

#include <map>
#include <set>
#include <sstream>
#include <utility>

#include "runtime/job/item.hpp"

namespace flowrun {
namespace {

constexpr size_t kMaxDepth = 32;
constexpr size_t kMaxItems = 1'000'000;

// Builds items from the parser's events, which keep positions that its own nodes lose.
class TreeBuilder final : public YAML::EventHandler {
 public:
  explicit TreeBuilder(std::string file) : file_{std::move(file)} {}

  Item root;

  Location at(const YAML::Mark& mark) const { return {file_, mark.line + 1, mark.column + 1}; }

  void OnDocumentStart(const YAML::Mark&) override {}
  void OnDocumentEnd() override {}

  void OnNull(const YAML::Mark& mark, YAML::anchor_t anchor) override {
    add({Item::Form::null, at(mark)}, anchor, 1);
  }

  void OnAlias(const YAML::Mark& mark, YAML::anchor_t anchor) override {
    const auto found = anchors_.find(anchor);
    if (found == anchors_.end()) throw JobError{at(mark), "an alias refers to itself"};
    add(found->second.first, YAML::NullAnchor, found->second.second);
  }

  void OnScalar(const YAML::Mark& mark, const std::string& tag, YAML::anchor_t anchor,
                const std::string& value) override {
    refuse_tag(mark, tag);
    add(Item::scalar(value, at(mark)), anchor, 1);
  }

  void OnSequenceStart(const YAML::Mark& mark, const std::string& tag, YAML::anchor_t anchor,
                       YAML::EmitterStyle::value) override {
    open(Item::Form::list, mark, tag, anchor);
  }

  void OnMapStart(const YAML::Mark& mark, const std::string& tag, YAML::anchor_t anchor,
                  YAML::EmitterStyle::value) override {
    open(Item::Form::map, mark, tag, anchor);
  }

  void OnSequenceEnd() override { close(); }
  void OnMapEnd() override { close(); }

 private:
  struct Open {
    Item item;
    YAML::anchor_t anchor;
    size_t items_before;
    std::set<std::string> keys{};
  };

  void refuse_tag(const YAML::Mark& mark, const std::string& tag) const {
    if (tag == "?" || tag == "!" || tag == "tag:yaml.org,2002:str") return;
    throw JobError{at(mark), fmt::format("YAML reads '{}' as a tag; put the value in quotes", tag)};
  }

  void open(Item::Form form, const YAML::Mark& mark, const std::string& tag,
            YAML::anchor_t anchor) {
    refuse_tag(mark, tag);
    if (open_.size() == kMaxDepth) throw JobError{at(mark), "this is nested too deeply"};
    open_.push_back({{form, at(mark)}, anchor, items_});
  }

  void close() {
    Open last = std::move(open_.back());
    open_.pop_back();
    const size_t inside = std::exchange(items_, last.items_before) - last.items_before;
    add(std::move(last.item), last.anchor, inside + 1);
  }

  void add(Item item, YAML::anchor_t anchor, size_t size) {
    if ((items_ += size) > kMaxItems) {
      throw JobError{item.at,
                     fmt::format("a job may hold at most {} values, aliases included", kMaxItems)};
    }
    if (anchor != YAML::NullAnchor) anchors_[anchor] = {item, size};
    if (open_.empty()) {
      root = std::move(item);
      return;
    }
    Item& parent = open_.back().item;
    if (parent.form == Item::Form::map && parent.keys.size() == parent.items.size()) {
      return add_key(std::move(item));
    }
    // An empty value's own mark is that of whatever follows it.
    if (parent.form == Item::Form::map && item.form == Item::Form::null)
      item.at = parent.keys.back().at;
    parent.items.push_back(std::move(item));
  }

  void add_key(Item key) {
    if (key.form != Item::Form::scalar)
      throw JobError{key.at, "a key must be a word; should this be in quotes?"};
    if (key.text == "<<") throw JobError{key.at, "merge keys (<<) are not supported"};
    if (!open_.back().keys.insert(key.text).second) {
      throw JobError{key.at, fmt::format("duplicate key '{}'", key.text)};
    }
    open_.back().item.keys.push_back(std::move(key));
  }

  std::string file_;
  std::vector<Open> open_;
  std::map<YAML::anchor_t, std::pair<Item, size_t>> anchors_;
  size_t items_ = 0;
};

std::string advice_for(const std::string& problem, const std::string& text) {
  const auto has = [&](const char* part) { return text.find(part) != std::string::npos; };
  if (has("\n\t")) return "; indent with spaces, not tabs";
  if (has("\xc2\xa0")) return "; the file has no-break spaces, which YAML doesn't take for spaces";
  if (has("```")) return "; remove the Markdown fence (```)";
  if (problem.find("flow") == std::string::npos) return "";
  return "; inside { } or [ ], put values that hold any of { } [ ] , : in quotes";
}

}  // namespace

Item parse_yaml(const std::string& text, const std::string& file) {
  // The parser would take all of it for one line, which may be a comment.
  if (text.find('\r') != std::string::npos && text.find('\n') == std::string::npos)
    throw JobError{{file, 1, 1}, "bad YAML: end its lines with LF or CRLF, not CR alone"};
  std::istringstream stream{text};
  TreeBuilder first{file};
  TreeBuilder second{file};
  try {
    YAML::Parser parser{stream};
    parser.HandleNextDocument(first);
    parser.HandleNextDocument(second);
  } catch (const YAML::Exception& error) {
    throw JobError{first.at(error.mark), "bad YAML: " + error.msg + advice_for(error.msg, text)};
  }
  if (second.root.form != Item::Form::null) {
    throw JobError{second.root.at, "a job is one YAML document, and this starts another"};
  }
  if (first.root.form == Item::Form::null) first.root.at = {file, 1, 1};
  return std::move(first.root);
}

}  // namespace flowrun
