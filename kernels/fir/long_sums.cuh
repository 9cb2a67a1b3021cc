// Kahan's summation, for filters of so many taps that even float64 would drift. An infinite total
// has nothing to make up for.
FLOWRUN_INLINE void add_compensated(f64& total, f64& lost, f64 term) {
  term += lost;
  const f64 next = total + term;
  lost = next - next == 0 ? term - (next - total) : 0;
  total = next;
}
