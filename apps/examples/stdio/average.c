/* Writes the running mean of the integers in a file, one on each line. */
#include <stdio.h>

int average(const char* from, const char* to) {
  FILE* input = fopen(from, "r");
  if (input == NULL) {
    perror(from);
    return 1;
  }
  FILE* output = fopen(to, "w");
  if (output == NULL) {
    perror(to);
    return 1;
  }

  char line[80];
  long count = 0;
  long sum = 0;
  while (fgets(line, sizeof line, input) != NULL) {
    long value = 0;
    for (const char* digit = line; *digit >= '0' && *digit <= '9'; ++digit) {
      value = value * 10 + (*digit - '0');
    }
    sum += value;
    ++count;
    fprintf(output, "%6ld %10.3f\n", value, (double)sum / count);
  }

  printf("%ld values from %s\n", count, from);
  fclose(input);
  return fclose(output) != 0;
}

int main(void) { return average("values.txt", "means.txt"); }
