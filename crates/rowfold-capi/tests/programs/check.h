/* Checks that report their line and carry on. */
#ifndef CHECK_H
#define CHECK_H

#include <hipsparse/hipsparse.h>
#include <rocsparse/rocsparse.h>
#include <stdio.h>
#include <string.h>

static int failures;

static inline void check_equal(long long found, long long wanted, const char* text, const char* file, int line) {
    if (found == wanted) return;
    fprintf(stderr, "%s:%d: %s is %lld, not %lld (last error: %s)\n", file, line, text, found, wanted,
            rowfold_last_error());
    failures++;
}

#define EQUAL(found, wanted) check_equal((found), (wanted), #found, __FILE__, __LINE__)
#define OK(call) EQUAL(call, 0)
#define TRUE(...) check_equal((__VA_ARGS__) ? 1 : 0, 1, #__VA_ARGS__, __FILE__, __LINE__)
#define SAYS(text) TRUE(strstr(rowfold_last_error(), text))

#endif
