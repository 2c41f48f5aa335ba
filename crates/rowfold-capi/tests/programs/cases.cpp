// Inputs and call orders on which sparse libraries have failed.
#include "formulas.hpp"

#include <cmath>
#include <rowfold/vendor_spgemm.hpp>
#include <thread>

void small_results_are_right(Context& x) {
    TRUE(is(Product{x, {1, 2, {0, 2}, {0, 1}, {1, 1}}, {2, 4, {0, 1, 2}, {3, 0}, {5, 7}}}.run(), {0, 2}, {0, 3}, {7, 5}));
    Matrix repeats{1, 3, {0, 3}, {2, 0, 2}, {1, 2, 3}};
    OK(rocsparse_set_mat_storage_mode(repeats.descr, rocsparse_storage_mode_unsorted));
    TRUE(is(Sum{x, repeats, {1, 3, {0, 1}, {2}, {4}}}.run(), {0, 2}, {0, 2}, {2, 8}));
    TRUE(is(Product{x, identity(1), identity(3), repeats, nullptr, &one, {1, 3}}.run(), {0, 2}, {0, 2}, {2, 4}));
    TRUE(is(Product{x, {4, 4, {0, 1, 1, 1, 1}, {0}, {2}}, identity(4)}.run(), {0, 1, 1, 1, 1}, {0}, {2}));
    Matrix zeros{2, 2, {0, 1, 2}, {0, 1}, {0, 5}}, outside{2, 2, {0, 1, 1}, {1}, {5}};
    TRUE(is(Sum{x, zeros, zeros, -1}.run(), {0, 1, 2}, {0, 1}, {0, 0}));
    const float two = 2, three = 3;
    TRUE(is(Product{x, identity(2), identity(2), outside, &two, &three}.run(), {0, 2, 3}, {0, 1, 1}, {2, 15, 2}));
    outside.values.set({NAN});
    TRUE(is(Product{x, identity(2), identity(2), outside, &two, &zero}.run(), {0, 2, 3}, {0, 1, 1}, {2, 0, 2}));
}

void malformed_arrays_are_named(Context& x) {
    for (int column : {2, -1}) {
        EQUAL((Product{x, identity(2), {2, 2, {0, 1, 2}, {0, column}, {1, 1}}}.count()), HIPSPARSE_STATUS_INVALID_VALUE);
        SAYS(("B: row 1 stores column " + std::to_string(column)).c_str());
    }
    EQUAL((Sum{x, {2, 2, {0, 2, 1}, {0, 1}, {1, 1}}, identity(2)}.count()), HIPSPARSE_STATUS_INVALID_VALUE);
    SAYS("A: the offsets of row 1 decrease from 2 to 1");
    Matrix past{2, 2, {0, 1, 3}, {0, 1}, {1, 1}}, C(2, 2);
    try {
        rowfold::VendorSpGEMM<int, int, float>(2, 2, 2, 2, past.offsets, past.columns, past.values, 2, past.offsets,
                                               past.columns, past.values, C.offsets)
            .getCnnz();
        TRUE(!"an exception");
    } catch (const rowfold::Error& error) {
        TRUE(strstr(error.what(), "A: row 1 ends at offset 3") && error.status() == rocsparse_status_invalid_value);
    }
}

void a_count_that_overflows_is_an_error(Context& x) {
    const int n = 46341;
    Matrix unit = identity(n), column{n, 1, unit.offsets.get(), Ints(n, 0), Floats(n, 1)};
    EQUAL((Product{x, column, {1, n, {0, n}, unit.columns.get(), Floats(n, 1)}}.count()), HIPSPARSE_STATUS_INVALID_VALUE);
    SAYS("2147488281 entries");
}

template <typename Formula> void stale_analysis_is_never_used(Context& x, Grid (*reference)(const Grid&, const Grid&)) {
    Grid a = random_grid<float>(20, 20), b = random_grid<float>(20, 20), other = a.op(1);
    Formula first{x, a, b}, second{x, other, b};
    OK(first.count()), OK(second.count()), OK(first.fill()), OK(second.fill());
    TRUE(first.C.holds(reference(a, b)) && second.C.holds(reference(other, b)));

    OK(first.count());
    first.A.offsets.set(second.A.offsets.get()), first.A.columns.set(second.A.columns.get());
    first.A.values.set(second.A.values.get());
    // The old offsets no longer fit. A sum on a GPU says so from the next call that waits.
    int status = first.fill();
    EQUAL(status ? status : second.count(), HIPSPARSE_STATUS_INVALID_VALUE);
    TRUE(first.run().holds(reference(other, b)));
}

// Whether the program's arrays are on a GPU, where a refill does not wait to learn that it must fail.
bool is_refused_late(Product& product) {
    int status = product.fill_values();
    Floats values = product.C.values.get();
    if (status) EQUAL(status, rocsparse_status_invalid_value);
    TRUE(status ? values == Floats{1, 1} : std::isnan(values[0]) && std::isnan(values[1]));
    return !status;
}

void values_alone_are_refused_for_changed_columns() {
    for (bool changes_stream : {false, true}) {
        Context x;
        Product product{x, identity(2), identity(2)};
        product.run();
        product.A.columns.set({1, 0});
        bool is_late = is_refused_late(product);
        hipStream_t stream;
        OK(hipStreamCreateWithFlags(&stream, hipStreamNonBlocking));
        if (changes_stream) {
            OK(hipsparseSetStream(x.handle, stream));
            EQUAL((Sum{x, identity(2), identity(2)}.count() != 0), is_late);
        }
        OK(hipStreamDestroy(stream));
        EQUAL(rocsparse_destroy_handle(x.handle) != 0, is_late && !changes_stream);
        OK(rocsparse_create_handle(&x.handle));
    }
}

// A·I + β·C in the arrays of C, which has entries, through hipsparseSpGEMM or its form for reuse.
int add_product_to(Context& x, Matrix A, Matrix& C, float beta, bool reuse) {
    Matrix B = identity(2);
    auto mat_a = A.hip(), mat_b = B.hip(), mat_c = C.hip();
    auto none = HIPSPARSE_OPERATION_NON_TRANSPOSE;
    hipsparseSpGEMMDescr_t descr;
    size_t n = 4;
    OK(hipsparseSpGEMM_createDescr(&descr));
#define FULL x.handle, none, none, &one, mat_a.get(), mat_b.get(), &beta, mat_c.get(), HIP_R_32F, HIPSPARSE_SPGEMM_DEFAULT, descr
#define BARE x.handle, none, none, mat_a.get(), mat_b.get(), mat_c.get(), HIPSPARSE_SPGEMM_DEFAULT, descr
    if (reuse) {
        OK(hipsparseSpGEMMreuse_nnz(BARE, &n, x.buffer, &n, x.buffer, &n, x.buffer));
        OK(hipsparseSpGEMMreuse_copy(BARE, &n, x.buffer));
    } else {
        OK(hipsparseSpGEMM_workEstimation(FULL, &n, x.buffer)), OK(hipsparseSpGEMM_compute(FULL, &n, x.buffer));
    }
    int status = reuse ? hipsparseSpGEMMreuse_compute(FULL) : hipsparseSpGEMM_copy(FULL);
    OK(hipsparseSpGEMM_destroyDescr(descr));
    return status;
}

void an_old_c_is_added_only_at_its_own_places(Context& x) {
    for (bool reuse : {false, true}) {
        Matrix alike{2, 2, {0, 1, 2}, {0, 1}, {10, 20}}, fuller{2, 2, {0, 2, 3}, {0, 1, 1}, {10, 20, 30}};
        OK(add_product_to(x, identity(2), alike, 1, reuse));
        TRUE(is(alike, {0, 1, 2}, {0, 1}, {11, 21}));
        EQUAL(add_product_to(x, identity(2), fuller, 1, reuse), HIPSPARSE_STATUS_INVALID_VALUE);
        EQUAL(add_product_to(x, {2, 2, {0, 0, 0}, {}, {}}, alike, 1, reuse), HIPSPARSE_STATUS_INVALID_VALUE);

        Matrix crossed{2, 2, {0, 1, 2}, {1, 0}, {10, 20}};
        EQUAL(add_product_to(x, identity(2), crossed, 1, reuse), HIPSPARSE_STATUS_INVALID_VALUE);
        SAYS("C had entries at other places");
        TRUE(reuse || is(crossed, {0, 1, 2}, {1, 0}, {10, 20}));
        OK(add_product_to(x, identity(2), crossed, 0, reuse));
        TRUE(is(crossed, {0, 1, 2}, {0, 1}, {1, 1}));
    }
}

void c_may_share_the_arrays_of_a_sorted_d(Context& x) {
    const float three = 3;
    Matrix sorted{1, 3, {0, 2}, {0, 2}, {1, 2}}, unsorted{1, 3, {0, 2}, {2, 0}, {1, 2}};
    Product scale{x, identity(1), identity(3), sorted, nullptr, &three, sorted};
    OK(scale.count());
    scale.C = sorted;
    OK(scale.fill());
    TRUE(is(sorted, {0, 2}, {0, 2}, {3, 6}));
    scale.C = scale.D = unsorted;
    EQUAL(scale.fill(), HIPSPARSE_STATUS_INVALID_VALUE);
    TRUE(is(unsorted, {0, 2}, {2, 0}, {1, 2}));
}

// The values of a 1×1 sampled product of `inner` elements in each batch, with β = 0 over NaN.
template <typename E> Floats sample(Context& x, hipDataType type, std::vector<E> xs, std::vector<E> ys) {
    int inner = ys.size(), batches = xs.size() / inner;
    Array<E> X(xs), Y(ys);
    Matrix S{1, 1, {0, 1}, {0}, Floats(batches, NAN)};
    auto mat_s = S.hip();
    hipsparseDnMatDescr_t mat_x, mat_y;
    OK(hipsparseCreateDnMat(&mat_x, 1, inner, inner, X, type, HIPSPARSE_ORDER_ROW));
    OK(hipsparseCreateDnMat(&mat_y, inner, 1, inner, Y, type, HIPSPARSE_ORDER_COL));
    OK(hipsparseDnMatSetStridedBatch(mat_x, batches, inner));
    OK(hipsparseCsrSetStridedBatch(mat_s.get(), batches, 0, 1));
    S.columns = Ints(batches, 0);
    OK(hipsparseCsrSetPointers(mat_s.get(), S.offsets, S.columns, S.values));
    auto none = HIPSPARSE_OPERATION_NON_TRANSPOSE;
    OK(hipsparseSDDMM(x.handle, none, none, &one, mat_x, mat_y, &zero, mat_s.get(), HIP_R_32F, HIPSPARSE_SDDMM_ALG_DEFAULT, nullptr));
    OK(hipsparseDestroyDnMat(mat_x)), OK(hipsparseDestroyDnMat(mat_y));
    return S.values.get();
}

void sampled_products_honour_every_setting(Context& x) {
    TRUE(sample<float>(x, HIP_R_32F, {1, 2}, {3, 4}) == Floats{11});
    TRUE(sample<float>(x, HIP_R_32F, {1, 1, 1, 1, 2, 2, 2, 2}, Floats(4, 1)) == Floats{4, 8});
    std::vector<uint16_t> half_ones(4096, 0x3c00), brain_ones(4096, 0x3f80);
    TRUE(sample(x, HIP_R_16F, half_ones, half_ones) == Floats{4096});
    TRUE(sample(x, HIP_R_16BF, brain_ones, brain_ones) == Floats{4096});
}

void interleaved_and_padded_places_are_sampled(Context& x) {
    Array<float> factor(Floats{2, 3}), listed(2), padded(Floats{0, -1});
    Array<int> pairs(Ints{1, 0, 1, 1}), slots(Ints{1, -1});
    rocsparse_dnmat_descr column;
    rocsparse_spmat_descr places[2];
    auto i32 = rocsparse_indextype_i32;
    auto f32 = rocsparse_datatype_f32_r;
    OK(rocsparse_create_dnmat_descr(&column, 2, 1, 2, factor, f32, rocsparse_order_column));
    OK(rocsparse_create_coo_aos_descr(&places[0], 2, 2, 2, pairs, listed, i32, rocsparse_index_base_zero, f32));
    OK(rocsparse_create_ell_descr(&places[1], 2, 2, slots, padded, 1, i32, rocsparse_index_base_zero, f32));
    for (auto s : places) {
        OK(rocsparse_sddmm(x.handle, plain, roc_op(1), &one, column, column, &zero, s, f32, rocsparse_sddmm_alg_dense, nullptr));
        OK(rocsparse_destroy_spmat_descr(s));
    }
    TRUE(listed.get() == Floats{6, 9} && padded.get() == Floats{6, -1});
    OK(rocsparse_destroy_dnmat_descr(column));
}

void a_conversion_takes_the_values_that_it_is_given_last(Context& x) {
    Array<float> values(Floats{1, 0, 2});
    Matrix C(1, 3);
    auto sparse = C.hip(false);
    hipsparseDnMatDescr_t dense;
    size_t bytes = 0;
    OK(hipsparseCreateDnMat(&dense, 1, 3, 3, values, HIP_R_32F, HIPSPARSE_ORDER_ROW));
#define CONVERSION x.handle, dense, sparse.get(), HIPSPARSE_DENSETOSPARSE_ALG_DEFAULT
    TRUE(!hipsparseDenseToSparse_bufferSize(CONVERSION, &bytes) && bytes > 0);
    OK(hipsparseDenseToSparse_analysis(CONVERSION, x.buffer));
    C.allocate(2);
    OK(hipsparseCsrSetPointers(sparse.get(), C.offsets, C.columns, C.values));
    values.set({1, 1, 1});
    EQUAL(hipsparseDenseToSparse_convert(CONVERSION, x.buffer), HIPSPARSE_STATUS_INVALID_VALUE);
    values.set({0, 4, 5});
    OK(hipsparseDenseToSparse_convert(CONVERSION, x.buffer));
    TRUE(is(C, {0, 2}, {1, 2}, {4, 5}));
    OK(hipsparseDestroyDnMat(dense));
}

void work_follows_a_stream_that_is_destroyed_first() {
    Context x;
    hipStream_t stream;
    Product product{x, identity(2), identity(2)};
    Array<char> slow(64 << 20);
    Array<float> fresh(Floats{6, 7});
    OK(hipStreamCreateWithFlags(&stream, hipStreamNonBlocking));
    OK(hipsparseSetStream(x.handle, stream));
    OK(product.count()), OK(product.fill());
    OK(hipMemsetAsync(slow, 0, slow.len, stream));
    OK(hipMemcpyAsync(product.A.values, fresh, 2 * sizeof(float), hipMemcpyDeviceToDevice, stream));
    OK(product.fill());
    OK(hipStreamSynchronize(stream)), OK(hipStreamQuery(stream)), OK(hipStreamDestroy(stream));
    TRUE(product.C.values.get() == Floats{6, 7});
}

void separate_handles_work_from_separate_threads() {
    Grid a = random_grid<float>(30, 30);
    Context contexts[3];
    std::vector<Product> products;
    std::vector<std::thread> threads;
    for (Context& x : contexts) products.push_back({x, a, a}), OK(products.back().count());
    // These threads make no call to the runtime, so none has a current context.
    for (Product& product : products) threads.emplace_back([&product] { for (int i = 0; i < 20; i++) OK(product.fill()); });
    for (std::thread& thread : threads) thread.join();
    for (Product& product : products) TRUE(product.C.holds(a * a));
}

void managed_pinned_and_pageable_memory_all_work() {
    int pageable[6], *managed, *pinned;
    OK(hipMallocManaged(&managed, sizeof pageable)), OK(hipHostMalloc(&pinned, sizeof pageable));
    Context x;
    Matrix any(0, 0);
    for (int* memory : {managed, pinned, pageable}) {
        int total = 0;
        memcpy(memory, Floats{1, -0.0, NAN, 2}.data(), 4 * sizeof(float));
        OK(rocsparse_snnz(x.handle, rocsparse_direction_row, 2, 2, any.descr, (float*)memory, 2, memory + 4, &total));
        TRUE(total == 3 && memory[4] == 2 && memory[5] == 1);
    }
    OK(hipFree(managed)), OK(hipHostFree(pinned));
}

int main() {
    Context x;
    small_results_are_right(x);
    malformed_arrays_are_named(x);
    a_count_that_overflows_is_an_error(x);
    stale_analysis_is_never_used<Product>(x, [](const Grid& a, const Grid& b) { return a * b; });
    stale_analysis_is_never_used<Sum>(x, [](const Grid& a, const Grid& b) { return a.plus(1, b); });
    values_alone_are_refused_for_changed_columns();
    an_old_c_is_added_only_at_its_own_places(x);
    c_may_share_the_arrays_of_a_sorted_d(x);
    sampled_products_honour_every_setting(x);
    interleaved_and_padded_places_are_sampled(x);
    a_conversion_takes_the_values_that_it_is_given_last(x);
    work_follows_a_stream_that_is_destroyed_first();
    separate_handles_work_from_separate_threads();
    managed_pinned_and_pageable_memory_all_work();
    return failures != 0;
}
