// With LD_PRELOAD, advances a process's CLOCK_REALTIME by 3 s, including DDS timestamps.
// libfaketime would do the same, but it breaks Python's time.sleep.

#define _GNU_SOURCE
#include <dlfcn.h>
#include <time.h>

#define OFFSET_S 3

int clock_gettime(clockid_t clock, struct timespec *now) {
  static int (*libc_clock_gettime)(clockid_t, struct timespec *);
  if (!libc_clock_gettime) libc_clock_gettime = dlsym(RTLD_NEXT, "clock_gettime");
  const int status = libc_clock_gettime(clock, now);
  if (!status && clock == CLOCK_REALTIME) now->tv_sec += OFFSET_S;
  return status;
}
