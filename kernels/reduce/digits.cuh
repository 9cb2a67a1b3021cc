// One pass of a search for medians. The generated source before this defines Word, kOrder, kDigits,
// kColumns, kSlots, kPiece elements, kTallyWords, and the inputs kLabels and kSearches, or 0.

FLOWRUN_KERNEL(clear, kInputs) {
  for (i64 i = call.out.begin + thread_number(); i < call.out.end; i += thread_count()) {
    const i64 slot = i / kTallyWords % kSlots;
    const i64 word = i % kTallyWords;
    *call.out.at<u32>(i) = kSearches > 0 && word < Digits::kSearchWords
                               ? *call.in[kSearches].at<u32>(slot * Digits::kSearchWords + word)
                               : 0;
  }
}

FLOWRUN_KERNEL(count, kInputs) {
  constexpr Digits digits = kDigits;
  constexpr i64 kPieceWords = kSlots * kTallyWords;
  const i64 end = scalar::min(call.out.end / kPieceWords * kPiece, call.in[0].end);
  for (i64 i = call.out.begin / kPieceWords * kPiece + thread_number(); i < end;
       i += thread_count()) {
    const i64 label = kLabels > 0 ? *call.in[kLabels].at<i32>(i / kColumns) : 0;
    if (label < 0) continue;
    const i64 slot = label * kColumns + i % kColumns;
    const int counter = digits.counter(Order<Word>{kOrder}, *call.in[0].at<Word>(i),
                                       call.in[kSearches].at<u64>(slot * Digits::kSearchWords / 2));
    if (counter > 0)
      atomicAdd(call.out.at<u32>(i / kPiece * kPieceWords + slot * kTallyWords + counter), 1U);
  }
}
