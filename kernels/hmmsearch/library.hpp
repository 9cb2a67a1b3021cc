#pragma once

#include <deque>

#include "kernels/hmmsearch/model.hpp"
#include "kernels/hmmsearch/spool.hpp"

namespace flowrun::hmm {

// All the models of a search. Only their heads are sure to be in memory.
class Library {
 public:
  explicit Library(StoreSpace space) : bodies_{std::move(space)} {}

  void add(Model model) {
    Archive body;
    archive_body(body, model);
    nodes_ += model.nodes;
    head_bytes_ += static_cast<int64_t>(sizeof(Entry) + model.name.size() + model.accession.size() +
                                        model.description.size());
    entries_.push_back({std::move(model), bodies_.put(body.bytes())});
  }

  int size() const { return static_cast<int>(entries_.size()); }
  int64_t nodes() const { return nodes_; }
  int64_t head_bytes() const { return head_bytes_; }
  const ModelHead& head(int model) const { return entries_[model].head; }

  Model load(int model) const {
    Model whole;
    static_cast<ModelHead&>(whole) = head(model);
    Archive body{bodies_.get(entries_[model].body)};
    archive_body(body, whole);
    return whole;
  }

 private:
  struct Entry {
    ModelHead head;
    Spool::Place body;
  };

  static void archive_body(Archive& archive, Model& model) {
    archive(model.composition, model.matches, model.transitions, model.consensus, model.reference,
            model.structure);
  }

  Spool bodies_;
  std::deque<Entry> entries_;
  int64_t nodes_ = 0;
  int64_t head_bytes_ = 0;
};

}  // namespace flowrun::hmm
