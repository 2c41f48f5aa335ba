// What Rowfold asks of a runtime. It runs on the mock of HIP, whose card reaches pageable memory.
#include "support.hpp"

extern "C" int mock_count_waits(size_t* waits), mock_count_bytes_on_card(size_t* bytes);

using Ints = std::vector<int>;

size_t ask(int (*count)(size_t*)) {
    size_t answer = 0;
    return OK(count(&answer)), answer;
}

// Counts the square of a matrix into these offsets.
void count_square(Context& x, const Csr<float>& A, int* offsets) {
    const float one = 1;
    size_t bytes;
    int entries;
#define PRODUCT x.handle, plain, plain, A.rows, A.rows, A.rows
    OK(rocsparse_scsrgemm_buffer_size(PRODUCT, &one, PATTERN(A), PATTERN(A), nullptr, NO_PATTERN, x.info, &bytes));
    OK(rocsparse_csrgemm_nnz(PRODUCT, PATTERN(A), PATTERN(A), NO_PATTERN, A.descr, offsets, &entries, x.info, x.buffer));
}

void a_card_that_reaches_pageable_memory_takes_a_mix() {
    Context x;
    Ints pageable(3);
    count_square(x, {2, 2, {0, 2, 3}, {0, 1, 1}, {1, 2, 3}}, pageable.data());
    TRUE(pageable == Ints{0, 2, 3});
}

void only_managed_memory_needs_a_wait_in_the_driver() {
    Context x;
    Csr<float> A(random_grid<float>(40, 40)), C(40, 40);
    int* managed;
    OK(hipMallocManaged(&managed, C.offsets.len * sizeof(int)));
    size_t before = ask(mock_count_waits);
    count_square(x, A, C.offsets);
    EQUAL(ask(mock_count_waits), before);
    count_square(x, A, managed);
    TRUE(ask(mock_count_waits) > before);
    OK(hipFree(managed));
}

void all_scratch_goes_with_the_last_handle_or_info() {
    Csr<float> A(random_grid<float>(40, 40)), C(40, 40);
    size_t own = ask(mock_count_bytes_on_card);
    {
        Context x;
        count_square(x, A, C.offsets);
        TRUE(ask(mock_count_bytes_on_card) > own + x.buffer.len);
    }
    EQUAL(ask(mock_count_bytes_on_card), own);
}

int main() {
    a_card_that_reaches_pageable_memory_takes_a_mix();
    only_managed_memory_needs_a_wait_in_the_driver();
    all_scratch_goes_with_the_last_handle_or_info();
    return failures != 0;
}
