/* Preloaded into a program, this moves its wall clock by the seconds in a file, and no other clock. */
#include <fcntl.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

static volatile const int64_t *ahead;

__attribute__((constructor)) static void map_the_file(void) {
    ahead = mmap(NULL, sizeof *ahead, PROT_READ, MAP_SHARED, open(getenv("LAB_CLOCK"), O_RDONLY), 0);
    if (ahead == MAP_FAILED) abort();
}

int clock_gettime(clockid_t clock, struct timespec *time) {
    int result = syscall(SYS_clock_gettime, clock, time);
    if (result == 0 && clock == CLOCK_REALTIME && ahead) time->tv_sec += *ahead;
    return result;
}
