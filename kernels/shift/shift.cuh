// The generated source before this defines Word and kColumns. The inputs are the rows, and how far
// each column's values lie from their new places.

FLOWRUN_KERNEL(shift, 2) {
  const Buffer& in = call.in[0];
  for (i64 i = call.out.begin + thread_number(); i < call.out.end; i += thread_count()) {
    const i64 from = i + *call.in[1].at<i64>(u64(i) % kColumns);
    *call.out.at<Word>(i) = from >= in.begin && from < in.end ? *in.at<Word>(from) : Word{};
  }
}
