// A median that follows its window along an axis, for both devices. NVRTC compiles this file too,
// so it includes nothing there.
#pragma once

#ifndef __CUDACC_RTC__
#include "kernels/reduce/order.hpp"
#endif

namespace flowrun {

// Keys in numbered slots, kept as two heaps that meet in the median, at place 0. The greater keys
// lie at positive places and the lesser at negative ones, and the parent of place p is p / 2.
template <class Word>
class MedianHeap {
 public:
  struct Entry {
    Word key;
    i32 slot;
  };
  static constexpr i64 kBytesForAKey = sizeof(Entry) + 8;

  // Every key starts as 0.
  FLOWRUN_INLINE MedianHeap(u8* memory, i32 count)
      : heap_{reinterpret_cast<Entry*>(memory) + count / 2},
        place_of_{reinterpret_cast<i32*>(memory + count * sizeof(Entry))},
        lesser_{count / 2},
        greater_{(count - 1) / 2} {
    for (i32 slot = 0; slot < count; ++slot) put(slot - lesser_, {0, slot});
  }

  FLOWRUN_INLINE Word median() const { return heap_[0].key; }

  // Returns the key that the slot had.
  FLOWRUN_INLINE Word replace(i32 slot, Word key) {
    i32 at = place_of_[slot];
    const Word old = heap_[at].key;
    if (key > old) {
      at = at > 0 ? at : rise<-1>(at, key);
      at = at < 0 ? sink<-1>(at, key) : sink<1>(at, key);
    } else {
      at = at < 0 ? at : rise<1>(at, key);
      at = at > 0 ? sink<1>(at, key) : sink<-1>(at, key);
    }
    put(at, {key, slot});
    return old;
  }

 private:
  template <int kSide>
  static FLOWRUN_INLINE bool is_nearer(Word a, Word b) {
    return kSide > 0 ? a < b : a > b;
  }

  FLOWRUN_INLINE void put(i32 at, Entry entry) {
    heap_[at] = entry;
    place_of_[entry.slot] = at;
  }

  // These move a hole toward the median or away from it, to where the key belongs.
  template <int kSide>
  FLOWRUN_INLINE i32 rise(i32 at, Word key) {
    for (; at != 0 && is_nearer<kSide>(key, heap_[at / 2].key); at /= 2) put(at, heap_[at / 2]);
    return at;
  }

  template <int kSide>
  FLOWRUN_INLINE i32 sink(i32 at, Word key) {
    const i32 last = kSide > 0 ? greater_ : lesser_;
    for (i32 child = at == 0 ? 1 : 2 * kSide * at; child <= last; child *= 2) {
      const i32 other = at == 0 ? child : scalar::min(child + 1, last);
      child += is_nearer<kSide>(heap_[kSide * other].key, heap_[kSide * child].key);
      if (!is_nearer<kSide>(heap_[kSide * child].key, key)) break;
      put(at, heap_[kSide * child]);
      at = kSide * child;
    }
    return at;
  }

  Entry* heap_;
  i32* place_of_;
  i32 lesser_;
  i32 greater_;
};

// The outputs are [lines][length][inner], and each item is a run of one line's column. A table
// holds the offsets of a window's first face, and then for each axis from the last, the output's
// size and the input's stride.
struct Sliding {
  i64 size;  // of the window along its way
  i64 face;  // its entries at one place on it
  i64 rank;
  i64 length;  // or 0 along the stream, where it is all of a launch's rows
  i64 inner;
  i64 in_stride;
  i64 run;

  FLOWRUN_INLINE i64 length_in(i64 outputs) const { return length > 0 ? length : outputs / inner; }
  FLOWRUN_INLINE i64 runs_in(i64 outputs) const { return (length_in(outputs) + run - 1) / run; }
  FLOWRUN_INLINE i64 items(i64 outputs) const {
    return outputs / length_in(outputs) * runs_in(outputs);
  }
  // Those that a GPU works on at once. Their heaps hold about as many keys as there are outputs.
  FLOWRUN_INLINE i64 heaps(i64 outputs) const {
    return scalar::min(items(outputs), outputs / (size * face) + 1);
  }

  template <class Word>
  FLOWRUN_INLINE void slide(Order<Word> order, const Buffer& in, const i64* table,
                            const Buffer& out, i64 item, u8* memory) const {
    const i64 whole = length_in(out.end - out.begin);
    const i64 runs = runs_in(out.end - out.begin);
    const i64 start = item / inner % runs * run;
    const i64 first = out.begin + (item / inner / runs * whole + start) * inner + item % inner;
    i64 origin = 0;
    i64 rest = first;
    for (const i64* axis = table + face; axis < table + face + 2 * rank; axis += 2) {
      origin += rest % axis[0] * axis[1];
      rest /= axis[0];
    }
    const Word* from = in.at<Word>(origin);
    const i32 count = i32(size * face);
    MedianHeap<Word> heap{memory, count};
    i32 slot = 0;
    i32 nans = 0;
    for (i64 done = 1 - size; done < scalar::min(run, whole - start); ++done, from += in_stride) {
      for (i64 k = 0; k < face; ++k) {
        const Word key = order.key(from[table[k]]);
        nans += (key == order.kLast) - (heap.replace(slot++, key) == order.kLast);
      }
      if (slot == count) slot = 0;
      if (done < 0) continue;
      const bool is_nan = nans > 0 && order.has_nan();
      *out.at<Word>(first + done * inner) = order.word(is_nan ? order.kLast : heap.median());
    }
  }
};

}  // namespace flowrun
