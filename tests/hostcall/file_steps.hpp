// Plain C on whichever stdio is in scope: the device's in kernels.cu, and glibc's in the tests.
#pragma once

#ifndef __CUDACC_RTC__
#include <unistd.h>

#include <cstdio>
#endif

#include "tests/hostcall/kernel_args.hpp"

namespace flowrun::hostcall::test {

static inline long run_step(const FileStep& step, unsigned char* all_data, FILE* file) {
  char* data = reinterpret_cast<char*>(all_data) + step.data_at;
  fseek(file, 0, SEEK_CUR);  // C requires it between reads and writes
  switch (step.call) {
    case FileStep::kRead:
      return fread(data, 1, step.bytes, file);
    case FileStep::kWrite:
      return fwrite(data, 1, step.bytes, file);
    case FileStep::kGets:
      return fgets(data, step.bytes + 2, file) != nullptr ? ftell(file) : -1;
    case FileStep::kGetc:
      return fgetc(file);
    case FileStep::kPrint:
      return fprintf(file, "line %ld\n", step.bytes) < 0;
    case FileStep::kReadAt:
      fflush(file);
      return pread(fileno(file), data, step.bytes, step.offset);
    case FileStep::kWriteAt:
      fflush(file);
      return pwrite(fileno(file), data, step.bytes, step.offset);
    case FileStep::kSeek:
      return fseek(file, step.whence == SEEK_SET ? step.offset : -step.offset, step.whence);
    case FileStep::kTell:
      return ftell(file);
    default:
      return fread(data, 1, step.bytes, file) * 2 + (feof(file) != 0);
  }
}

}  // namespace flowrun::hostcall::test
