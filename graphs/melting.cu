// A DNA sequence's share of G and C, and its melting temperature in °C by the salt-adjusted rule.
__device__ void melting(const uint8_t* bases, long n, float* out, float sodium) {
  long strong = 0;
  for (long k = 0; k < n; ++k) strong += (bases[k] | 32) == 'g' || (bases[k] | 32) == 'c';
  out[0] = float(strong) / n;
  out[1] = 81.5f + 16.6f * log10f(sodium) + 41 * out[0] - 600.0f / n;
}
