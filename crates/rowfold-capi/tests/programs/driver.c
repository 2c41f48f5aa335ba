/* A driver for both vendors that can open no card, and says of each address what it was told to. */
#include <stddef.h>

static struct {
    const void* address;
    int kind, is_managed, card;
} marks[2];

int waits, reaches_pageable;

void mark(int slot, const void* address, int kind, int is_managed, int card) {
    marks[slot].address = address, marks[slot].kind = kind, marks[slot].is_managed = is_managed, marks[slot].card = card;
}

static void look_up(const void* address, int* kind, int* is_managed, int* card) {
    *kind = *is_managed = *card = 0;
    for (int slot = 0; slot < 2; slot++)
        if (marks[slot].address == address)
            *kind = marks[slot].kind, *is_managed = marks[slot].is_managed, *card = marks[slot].card;
}

int cuPointerGetAttributes(unsigned count, const int* names, int** places, const void* address) {
    if (count != 3 || names[0] != 2 || names[1] != 8 || names[2] != 9) return 999;
    look_up(address, places[0], places[1], places[2]);
    return 0;
}

struct attributes {
    int kind, card;
    void *on_card, *on_host;
    int is_managed;
    unsigned flags;
};

int hipPointerGetAttributes(struct attributes* found, const void* address) {
    look_up(address, &found->kind, &found->is_managed, &found->card);
    return found->kind == 0;
}

int hipInit(unsigned flags) { return flags; }
int hipGetDeviceCount(int* count) { return *count = 4, 0; }
int hipDeviceGet(int* device, int card) { return *device = card, 0; }
int cuDeviceGet(int* device, int card) { return hipDeviceGet(device, card); }
int hipDeviceGetAttribute(int* value, int name, int card) { return *value = reaches_pageable, name != 65 || card != 3; }
int cuDeviceGetAttribute(int* value, int name, int card) { return *value = reaches_pageable, name != 88 || card != 3; }
int hipGetLastError(void) { return 0; }
int hipStreamSynchronize(void* stream) { return waits += stream != NULL, 0; }
int cuStreamSynchronize(void* stream) { return hipStreamSynchronize(stream); }

/* CUDA 1 is too old to be used, and this ROCm 6 lacks the calls that open a card. */
int cuDriverGetVersion(int* version) { return *version = 1000, 0; }
int hipRuntimeGetVersion(int* version) { return *version = 60000000, 0; }
