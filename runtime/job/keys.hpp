#pragma once

#include <array>
#include <limits>
#include <optional>
#include <span>

#include "runtime/base/dtype.hpp"
#include "runtime/base/shape.hpp"
#include "runtime/job/item.hpp"

namespace flowrun {

// A key of an op or of `runtime`. Checks, help, the schema and the reference all come from this.
struct Key {
  enum class Takes : std::uint8_t {
    text,
    flag,
    integer,
    integers,
    choice,
    size,
    anything,
    inputs,  // files or globs that the node reads
    output,  // a file that it writes
    node,    // anything, but the name of a node makes that an input, under the key's name
  };

  std::string name;
  Takes takes;
  std::string help;
  std::string fallback{};  // the default, as YAML; none if empty
  bool required = false;
  std::vector<std::string> choices{};
};

// Passes any InputError of `action` that has no position yet to `rephrase`, which must throw.
template <class Action, class Rephrase>
auto rephrasing(Action action, Rephrase rephrase) {
  try {
    return action();
  } catch (const JobError&) {
    throw;
  } catch (const InputError& error) {
    rephrase(error.what());
    throw;
  }
}

// A value as a key wants it. Each reading throws a JobError that points at the value.
class Field {
 public:
  Field(std::string key, Item item) : key_{std::move(key)}, item_{std::move(item)} {}

  const Item& item() const { return item_; }
  bool is_scalar() const { return item_.form == Item::Form::scalar; }

  std::string text() const;
  std::string formula() const;
  bool flag() const;
  double number() const;
  int64_t integer(int64_t least = -kMaxElements, int64_t most = kMaxElements) const;
  int64_t size() const;
  double seconds() const;
  DType dtype() const;
  std::vector<Field> list() const;  // a scalar counts as a list of one
  Shape integers(int64_t least = -kMaxElements) const;

  [[noreturn]] void refuse(const std::string& problem) const;

  // Gives any InputError of `action` this value's position.
  template <class Action>
  auto blame(Action action) const {
    return rephrasing(action, [this](const char* problem) { refuse(problem); });
  }

 private:
  std::string key_;
  Item item_;
};

// A map whose keys have been checked against those that `owner` declares.
class Args {
 public:
  // All of these must outlive it.
  Args(const Item& map, std::string_view owner, std::span<const Key> keys,
       std::span<const Key> more_keys = {});

  // Whether the job itself gives a value.
  bool has(std::string_view key) const;
  bool has_null(std::string_view key) const { return map_.find(key) != nullptr && !has(key); }
  // The job's value, or else the default.
  std::optional<Field> find(std::string_view key) const;
  Field operator[](std::string_view key) const;

 private:
  const Key* declared(std::string_view name) const;

  const Item& map_;
  std::string_view owner_;
  std::array<std::span<const Key>, 2> keys_;
};

}  // namespace flowrun
