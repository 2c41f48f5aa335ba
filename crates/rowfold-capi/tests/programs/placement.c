/* The pointers decide the device. The arguments are the name of a library made of driver.c, and its cards' prefix. */
#include "check.h"

#include <dlfcn.h>

enum { PAGEABLE, PINNED, ON_CARD };

static rocsparse_handle handle;
static rocsparse_mat_descr descr;
static float matrix[] = {1, 0, 2, 3};
static int counts[2], total;

static int count(void) { return rocsparse_snnz(handle, rocsparse_direction_row, 2, 2, descr, matrix, 2, counts, &total); }

int main(int argument_count, char** arguments) {
    char card[16];
    void (*mark)(int slot, const void* address, int kind, int is_managed, int card);
    if (argument_count != 3) return 2;
    sprintf(card, "%s:3", arguments[2]);
    OK(rocsparse_create_handle(&handle) | rocsparse_create_mat_descr(&descr));
    OK(rocsparse_set_stream(handle, (hipStream_t)matrix));
    TRUE(!count() && total == 3 && !dlopen(arguments[1], RTLD_LAZY | RTLD_NOLOAD));

    void* driver = dlopen(arguments[1], RTLD_LAZY);
    int* waits = dlsym(driver, "waits");
    *(void**)&mark = dlsym(driver, "mark");
    int* reaches_pageable = dlsym(driver, "reaches_pageable");
    /* The stream's kernels may be writing even pageable arrays. */
    TRUE(!count() && *waits == 1);
    mark(0, matrix, PINNED, 0, 3);
    TRUE(!count() && *waits == 2);

    /* Each of these chooses card 3, which the driver cannot open. */
    const int pairs[][6] = {{ON_CARD, 0, 3, ON_CARD, 0, 3}, {PINNED, 0, 0, ON_CARD, 0, 3}, {ON_CARD, 1, 0, ON_CARD, 0, 3},
                            {ON_CARD, 0, 3, ON_CARD, 1, 0}, {ON_CARD, 1, 3, PINNED, 0, 0}};
    for (int i = 0; i < 5; i++) {
        mark(0, matrix, pairs[i][0], pairs[i][1], pairs[i][2]), mark(1, counts, pairs[i][3], pairs[i][4], pairs[i][5]);
        EQUAL(count(), rocsparse_status_arch_mismatch);
        SAYS(card);
    }

    mark(0, matrix, ON_CARD, 0, 3), mark(1, counts, ON_CARD, 0, 1);
    EQUAL(count(), rocsparse_status_invalid_pointer);
    mark(1, counts, PAGEABLE, 0, 0);
    EQUAL(count(), rocsparse_status_invalid_pointer);
    SAYS("is in pageable host memory");
    *reaches_pageable = 1;
    EQUAL(count(), rocsparse_status_arch_mismatch);
    mark(0, &total, ON_CARD, 0, 3);
    EQUAL(count(), rocsparse_status_invalid_pointer);
    SAYS("the pointer mode is host");
    return failures != 0;
}
