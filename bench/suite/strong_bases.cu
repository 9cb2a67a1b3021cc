__device__ int strong_bases(const uint8_t* bases, long n) {
  int count = 0;
  for (long k = 0; k < n; ++k) count += (bases[k] | 4) == 'G';  // or 'C'
  return count;
}
