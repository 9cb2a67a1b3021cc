// Gives <flowrun/stdio.cuh> the standard names, so that simple C compiles as device code.
// They are macros and hold for the rest of the file: include this last, and put host code that
// needs the real stdio above it or in another file.
#pragma once

#include <flowrun/stdio.cuh>

#ifdef __CUDACC_RTC__
#ifndef NULL
#define NULL nullptr
#endif
#define EOF (-1)
#define SEEK_SET 0
#define SEEK_CUR 1
#define SEEK_END 2
#define EPERM 1
#define ENOENT 2
#define EIO 5
#define EBADF 9
#define EACCES 13
#define EEXIST 17
#define EISDIR 21
#define EINVAL 22
#define ENOSPC 28
#define ESPIPE 29
#define EPIPE 32
#define ECANCELED 125
#else
// Read now, so that including them again later declares nothing under the new names.
#include <unistd.h>

#include <cassert>
#include <cerrno>
#include <cstdio>
#include <cstring>
#endif

namespace flowrun::hostcall::posix {

FLOWRUN_DEVICE int fileno(FILE* file) { return static_cast<int>(number_of(file)); }

FLOWRUN_DEVICE long pread(int descriptor, void* data, Size bytes, long offset) {
  return flowrun::pread(stream_of(static_cast<Word>(descriptor)), data, bytes, offset);
}

FLOWRUN_DEVICE long pwrite(int descriptor, const void* data, Size bytes, long offset) {
  return flowrun::pwrite(stream_of(static_cast<Word>(descriptor)), data, bytes, offset);
}

using flowrun::pread;
using flowrun::pwrite;

}  // namespace flowrun::hostcall::posix

#undef assert
#undef errno
#undef stdout
#undef stderr
#undef getc
#undef putc

#ifdef NDEBUG
#define assert(...) void()
#else
#define assert FLOWRUN_ASSERT
#endif

#define FILE ::flowrun::FILE
#define errno ::flowrun::error_code()
#define stdout ::flowrun::standard_output()
#define stderr ::flowrun::standard_error()
#define clearerr ::flowrun::clearerr
#define fclose ::flowrun::fclose
#define feof ::flowrun::feof
#define ferror ::flowrun::ferror
#define fflush ::flowrun::fflush
#define fgetc ::flowrun::fgetc
#define fgets ::flowrun::fgets
#define fileno ::flowrun::hostcall::posix::fileno
#define fopen ::flowrun::fopen
#define fprintf ::flowrun::fprintf
#define fputc ::flowrun::fputc
#define fputs ::flowrun::fputs
#define fread ::flowrun::fread
#define fseek ::flowrun::fseek
#define ftell ::flowrun::ftell
#define fwrite ::flowrun::fwrite
#define getc ::flowrun::fgetc
#define perror ::flowrun::perror
#define pread ::flowrun::hostcall::posix::pread
#define printf ::flowrun::printf
#define putc ::flowrun::fputc
#define putchar ::flowrun::putchar
#define puts ::flowrun::puts
#define pwrite ::flowrun::hostcall::posix::pwrite
#define rewind ::flowrun::rewind
#define strerror ::flowrun::strerror
