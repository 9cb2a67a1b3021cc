#pragma once

#include <string_view>

#include "runtime/plan/builder.hpp"
#include "runtime/store/bins.hpp"

namespace flowrun {

// One frame of a ragged stream.
struct Record : BinItem {
  std::string_view title{};

  std::string_view name() const { return title.substr(0, title.find_first_of(" \t\r\v\f")); }
};

// What an op wants of a ragged stream's records.
struct RecordUse {
  // The characters other than letters that a record may hold, and what each is turned into.
  std::string_view marks;
  std::string_view marks_become;
  // Fills in what the bins need to know. Several threads call it at once.
  std::function<void(Record&)> describe;
  // The most characters that a record may have, and what throws the error for one that has more.
  int64_t longest;
  std::function<void(std::string_view name, int64_t length)> refuse;
};

// The format of a stream whose bytes hold records of any length.
class Ragged {
 public:
  virtual ~Ragged() = default;
  virtual const std::string& path() const = 0;
  // A host stage that adds the stream's Records to `bins`.
  virtual std::shared_ptr<SerialHostStage> parser(RecordUse use,
                                                  std::shared_ptr<Bins> bins) const = 0;
};

}  // namespace flowrun
