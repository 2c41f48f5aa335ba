// Every route through the interface gives what a dense reference gives.
#include "support.hpp"

#include <rowfold/vendor_spgemm.hpp>

struct Shape {
    int m, n, k;
    unsigned percent;
};

template <typename T> void sums(Context& x, Shape s) {
    Grid a = random_grid<T>(s.m, s.n, s.percent), b = random_grid<T>(s.m, s.n, s.percent);
    Csr<T> A(a, 1), B(b), C(s.m, s.n, 1);
    Single<T> alpha(x, narrowed<T>({2, 1})), beta(x, -3);
    Single<int> count(x, -1);
    OK(rocsparse_csrgeam_nnz(x.handle, s.m, s.n, PATTERN(A), PATTERN(B), C.descr, C.offsets, count));
    for (int fill = 0; fill < 2; fill++) {
        C.allocate(count.get());
        OK(Kind<T>::geam(x.handle, s.m, s.n, alpha, MATRIX(A), beta, MATRIX(B), RESULT(C)));
        TRUE(C.holds(a.scaled(alpha.get()).plus(beta.get(), b)));
    }
}

// `terms` has a bit for the product and one for D.
template <typename T> void loose_products(Context& x, Shape s, int op_a, int op_b, int terms) {
    Grid a = random_grid<T>(s.m, s.k, s.percent), b = random_grid<T>(s.k, s.n, s.percent);
    Grid d = random_grid<T>(s.m, s.n, s.percent), product = a * b;
    Csr<T> A(a.op(op_a), 1), B(b.op(op_b)), D(d, 1), C(s.m, s.n, terms & 1);
    Single<T> alpha_value(x, narrowed<T>({2, -1})), beta_value(x, 3);
    using R = typename Kind<T>::R;
    R *alpha = terms & 1 ? (R*)alpha_value : nullptr, *beta = terms & 2 ? (R*)beta_value : nullptr;
    Grid wanted = alpha ? product.scaled(alpha_value.get()) : Grid(s.m, s.n);
    if (beta) wanted = wanted.plus(beta_value.get(), d);
    Single<int> count(x, -1);
    size_t bytes = 99;
#define HEAD x.handle, roc_op(op_a), roc_op(op_b), s.m, s.n, s.k
    OK(Kind<T>::gemm_size(HEAD, alpha, PATTERN(A), PATTERN(B), beta, PATTERN(D), x.info, &bytes));
    Array<char> buffer(bytes);
    OK(rocsparse_csrgemm_nnz(HEAD, PATTERN(A), PATTERN(B), PATTERN(D), C.descr, C.offsets, count, x.info, buffer));
    C.allocate(count.get());
    OK(Kind<T>::gemm(HEAD, alpha, MATRIX(A), MATRIX(B), beta, MATRIX(D), RESULT(C), x.info, buffer));
    TRUE(C.holds(wanted));

    C.allocate(count.get());
    OK(rocsparse_csrgemm_symbolic(HEAD, PATTERN(A), PATTERN(B), PATTERN(D), PATTERN(C), x.info, buffer));
    for (int scale : {1, 2, 3}) {
        A.values = Csr<T>(a.op(op_a).scaled(scale)).values, D.values = Csr<T>(d.scaled(scale)).values;
        OK(Kind<T>::numeric(HEAD, alpha, MATRIX(A), MATRIX(B), beta, MATRIX(D), MATRIX(C), x.info, buffer));
        TRUE(C.holds(wanted.scaled(scale)));
    }
#undef HEAD

#define HEAD x.handle, hipsparseOperation_t(op_a), hipsparseOperation_t(op_b), s.m, s.n, s.k
    OK(hipsparseXcsrgemmNnz(HEAD, PATTERN(A), PATTERN(B), C.descr, C.offsets, count));
    C.allocate(count.get());
    OK(Kind<T>::hip_gemm(HEAD, MATRIX(A), MATRIX(B), RESULT(C)));
    TRUE(C.holds(product.scaled(3)));
#undef HEAD
}

template <typename T, typename O, typename I> void staged_products(Context& x, Shape s, int op_a, bool with_d) {
    Grid a = random_grid<T>(s.m, s.k, s.percent), b = random_grid<T>(s.k, s.n, s.percent);
    Grid d = with_d ? random_grid<T>(s.m, s.n, s.percent) : Grid(s.m, s.n);
    Csr<T, O, I> A(a.op(op_a)), B(b, 1), D(with_d ? d : Grid(0, 0)), C(s.m, s.n, 1);
    // Without D, these are AMP's calls: a 0×0 matrix with no arrays, under a β of 0.
    if (!with_d) D.offsets = Array<O>();
    auto mat_a = A.roc(), mat_b = B.roc(), mat_d = D.roc(), mat_c = C.roc();
    Single<T> alpha(x, 2), beta(x, with_d ? -1 : 0);
    size_t bytes = 0;
    auto run = [&](rocsparse_spgemm_stage stage) {
        OK(rocsparse_spgemm(x.handle, roc_op(op_a), plain, alpha, mat_a.get(), mat_b.get(), beta, mat_d.get(),
                            mat_c.get(), Kind<T>::roc, rocsparse_spgemm_alg_default, stage, &bytes, x.buffer));
    };
    run(rocsparse_spgemm_stage_buffer_size);
    run(rocsparse_spgemm_stage_nnz);
    int64_t rows, cols, entries;
    OK(rocsparse_spmat_get_size(mat_c.get(), &rows, &cols, &entries));
    for (int round = 0; round < 3; round++) {
        C.allocate(entries);
        OK(rocsparse_csr_set_pointers(mat_c.get(), C.offsets, C.columns, C.values));
        if (round != 1) run(rocsparse_spgemm_stage_compute);
        else run(rocsparse_spgemm_stage_symbolic), run(rocsparse_spgemm_stage_numeric), run(rocsparse_spgemm_stage_numeric);
        TRUE(C.holds((a * b).scaled(2).plus(-1, d)));
    }
}

template <typename T, typename O, typename I> void generic_products(Context& x, Shape s, bool reuse) {
    Grid a = random_grid<T>(s.m, s.k, s.percent), b = random_grid<T>(s.k, s.n, s.percent), product = a * b;
    Csr<T, O, I> A(a), B(b.op(1), 1), C(s.m, s.n, 1);
    auto mat_a = A.hip(), mat_b = B.hip(), mat_c = C.hip(false);
    Single<T> alpha(x, 2), zero(x, 0), three(x, 3);
    hipsparseSpGEMMDescr_t descr;
    OK(hipsparseSpGEMM_createDescr(&descr));
#define OPS x.handle, HIPSPARSE_OPERATION_NON_TRANSPOSE, HIPSPARSE_OPERATION_TRANSPOSE
#define FULL(beta) OPS, alpha, mat_a.get(), mat_b.get(), beta, mat_c.get(), Kind<T>::hip, HIPSPARSE_SPGEMM_ALG3, descr
#define BARE OPS, mat_a.get(), mat_b.get(), mat_c.get(), HIPSPARSE_SPGEMM_DEFAULT, descr
    auto twice = [&](auto call) {
        size_t bytes = 0;
        OK(call(&bytes, nullptr));
        TRUE(bytes > 0);
        OK(call(&bytes, Array<char>(bytes)));
    };
    if (reuse) {
        twice([&](size_t* n, void* at) { return hipsparseSpGEMMreuse_workEstimation(BARE, n, at); });
        twice([&](size_t* n, void* at) { return hipsparseSpGEMMreuse_nnz(BARE, n, at, n, at, n, at); });
    } else {
        twice([&](size_t* n, void* at) { return hipsparseSpGEMM_workEstimation(FULL(zero), n, at); });
        twice([&](size_t* n, void* at) { return hipsparseSpGEMM_compute(FULL(zero), n, at); });
    }
    int64_t rows, cols, entries;
    OK(hipsparseSpMatGetSize(mat_c.get(), &rows, &cols, &entries));
    C.allocate(entries);
    OK(hipsparseCsrSetPointers(mat_c.get(), C.offsets, C.columns, C.values));
    if (reuse) twice([&](size_t* n, void* at) { return hipsparseSpGEMMreuse_copy(BARE, n, at); });
    auto fill = reuse ? hipsparseSpGEMMreuse_compute : hipsparseSpGEMM_copy;
    for (int round = 0; round < 2; round++) {
        OK(fill(FULL(zero)));
        TRUE(C.holds(product.scaled(2)));
        OK(fill(FULL(three)));
        TRUE(C.holds(product.scaled(2 + 3 * 2)));
    }
    OK(hipsparseSpGEMM_destroyDescr(descr));
}

template <typename T> struct Dense {
    int ld;
    Array<T> values;
    std::shared_ptr<_rocsparse_dnmat_descr> descr;

    // The padding holds ones, which must not be read.
    Dense(const Grid& grid, bool by_rows) : ld((by_rows ? grid.cols : grid.rows) + 2) {
        std::vector<T> host(ld * (by_rows ? grid.rows : grid.cols), T(1));
        for (int i = 0; i < grid.rows; i++)
            for (int j = 0; j < grid.cols; j++) host[by_rows ? i * ld + j : j * ld + i] = narrowed<T>(grid.at(i, j));
        values = host;
        rocsparse_dnmat_descr made = nullptr;
        OK(rocsparse_create_dnmat_descr(&made, grid.rows, grid.cols, ld, values, Kind<T>::roc, rocsparse_order(!by_rows)));
        descr.reset(made, rocsparse_destroy_dnmat_descr);
    }
};

std::vector<int> rows_of(const Grid& grid, int base) {
    std::vector<int> rows;
    grid.each([&](int i, int, Number) { rows.push_back(i + base); });
    return rows;
}

// S as CSR, CSC or COO, on the arrays of the CSR form of itself or of its transpose.
template <typename T> auto describe(rocsparse_format format, const Csr<T>& S, const Array<int>& rows) {
    rocsparse_spmat_descr made = nullptr;
    auto i32 = rocsparse_indextype_i32;
    auto base = rocsparse_index_base(S.base);
    if (format == rocsparse_format_csr) return S.roc();
    if (format == rocsparse_format_csc)
        OK(rocsparse_create_csc_descr(&made, S.cols, S.rows, S.nnz, S.offsets, S.columns, S.values, i32, i32, base, Kind<T>::roc));
    else
        OK(rocsparse_create_coo_descr(&made, S.rows, S.cols, S.nnz, rows, S.columns, S.values, i32, base, Kind<T>::roc));
    return std::shared_ptr<_rocsparse_spmat_descr>(made, rocsparse_destroy_spmat_descr);
}

template <typename T> void sampled_products(Context& x, Shape s, rocsparse_format format, int op) {
    Grid a = random_grid<T>(s.m, s.k, 100), b = random_grid<T>(s.k, s.n, 100), old = random_grid<T>(s.m, s.n, s.percent);
    Grid product = a * b, wanted = old.scaled(3);
    old.each([&](int i, int j, Number) { wanted.add(i, j, 2.0 * product.at(i, j)); });
    int turn = format == rocsparse_format_csc;
    Csr<T> S(old.op(turn), 1);
    Array<int> rows(rows_of(old, 1));
    Dense<T> A(a.op(op), true), B(b, op);
    auto mat_s = describe(format, S, rows);
    Single<T> alpha(x, 2), beta(x, 3);
    size_t bytes = 1;
#define SDDMM x.handle, roc_op(op), plain, alpha, A.descr.get(), B.descr.get(), beta, mat_s.get(), Kind<T>::roc, rocsparse_sddmm_alg_default
    OK(rocsparse_sddmm_buffer_size(SDDMM, &bytes));
    EQUAL(bytes, 0);
    OK(rocsparse_sddmm_preprocess(SDDMM, nullptr));
    OK(rocsparse_sddmm(SDDMM, op ? (void*)x.buffer : nullptr));
    TRUE(S.holds(wanted.op(turn)));
}

template <typename T> void conversions(Context& x, Shape s, rocsparse_format format) {
    Grid grid = random_grid<T>(s.m, s.n, s.percent);
    int turn = format == rocsparse_format_csc, is_coo = format == rocsparse_format_coo;
    Grid wanted = grid.op(turn);
    Dense<T> A(grid, false), by_rows(grid, true);
    Csr<T> C(wanted.rows, wanted.cols, 1);
    Array<int> counts(wanted.rows), rows;
    Single<int> total(x, -1);
    auto allocate = [&](int entries) {
        C.allocate(entries), rows = Array<int>(entries);
        C.offsets = is_coo ? Csr<T>(wanted, 1).offsets : Array<int>(wanted.rows + 1);
    };
    auto is_right = [&] { return C.holds(wanted) && (!is_coo || rows.get() == rows_of(wanted, 1)); };
#define FROM s.m, s.n, C.descr, A.values, A.ld, counts
    OK(Kind<T>::nnz(x.handle, rocsparse_direction(turn), FROM, total));
    allocate(total.get());
    if (turn) OK(Kind<T>::hip_to_csc(x.handle, FROM, C.values, C.columns, C.offsets));
    else if (is_coo) OK(Kind<T>::to_coo(x.handle, FROM, C.values, rows, C.columns));
    else OK(Kind<T>::to_csr(x.handle, FROM, C.values, C.offsets, C.columns));
    TRUE(is_right());

    allocate(0);
    auto mat_c = describe(format, C, rows);
    size_t bytes = 0;
    int64_t entries = -1;
#define STEP x.handle, by_rows.descr.get(), mat_c.get(), rocsparse_dense_to_sparse_alg_default
    OK(rocsparse_dense_to_sparse(STEP, &bytes, nullptr));
    Array<char> buffer(bytes);
    OK(rocsparse_dense_to_sparse(STEP, nullptr, buffer));
    OK(rocsparse_spmat_get_nnz(mat_c.get(), &entries));
    allocate(entries);
    auto set = turn ? rocsparse_csc_set_pointers : is_coo ? rocsparse_coo_set_pointers : rocsparse_csr_set_pointers;
    OK(set(mat_c.get(), is_coo ? rows : C.offsets, C.columns, C.values));
    OK(rocsparse_dense_to_sparse(STEP, &bytes, buffer));
    TRUE(is_right());
}

template <typename I, typename T> void class_products(Shape s) {
    Grid a = random_grid<T>(s.m, s.k, s.percent), b = random_grid<T>(s.k, s.n, s.percent);
    Csr<T, I, I> A(a), B(b), C(s.m, s.n);
    rowfold::VendorSpGEMM<I, I, T> product(s.m, s.n, s.k, A.nnz, A.offsets, A.columns, A.values, B.nnz, B.offsets,
                                           B.columns, B.values, C.offsets);
    C.allocate(product.getCnnz());
    product.compute(C.offsets, C.columns, C.values);
    TRUE(C.holds(a * b));
}

template <typename T, typename O, typename I> void all_routes(Shape s) {
    for (bool on_device : {false, true}) {
        Context x(on_device);
        sums<T>(x, s);
        for (int terms : {1, 2, 3}) loose_products<T>(x, s, terms - 1, on_device * (3 - terms), terms);
        for (bool flag : {false, true}) {
            staged_products<T, O, I>(x, s, flag * 2, flag != on_device);
            generic_products<T, O, I>(x, s, flag);
        }
        for (auto format : {rocsparse_format_csr, rocsparse_format_csc, rocsparse_format_coo}) {
            sampled_products<T>(x, s, format, on_device);
            conversions<T>(x, s, format);
        }
    }
}

// An argument from 0 to 3 picks one of the types, each of which has kernels of its own to compile on a GPU.
int main(int count, char** arguments) {
    auto is_wanted = [&](char type) { return count < 2 || arguments[1][0] == type; };
    for (Shape s : {Shape{23, 17, 19, 20}, {1, 1, 1, 100}, {0, 3, 2, 50}, {3, 0, 2, 50}, {3, 2, 0, 50}, {4, 5, 3, 0}}) {
        if (is_wanted('0')) all_routes<float, int, int>(s), class_products<int, float>(s);
        if (is_wanted('1')) all_routes<double, long long, long long>(s), class_products<long long, double>(s);
        if (is_wanted('2')) all_routes<std::complex<float>, long long, int>(s);
        if (is_wanted('3')) all_routes<std::complex<double>, int, int>(s);
    }
    return failures != 0;
}
