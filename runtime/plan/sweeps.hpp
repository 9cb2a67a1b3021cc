#pragma once

namespace flowrun {

// A node that must go through its input several times, with other tables each time, keeps one of
// these with Node::once. The job itself is the last sweep. Each earlier one runs before it as a job
// of its own, which has only that node and those that it reads.
struct Sweeps {
  int count;
  int current = count - 1;  // the one that is being lowered

  bool is_last() const { return current == count - 1; }
};

}  // namespace flowrun
