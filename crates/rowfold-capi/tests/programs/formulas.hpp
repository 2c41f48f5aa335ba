// Products and sums of single-precision matrices, a call at a time.
#pragma once

#include "support.hpp"

#include <numeric>

using Matrix = Csr<float>;
using Ints = std::vector<int>;
using Floats = std::vector<float>;

const float one = 1, zero = 0;

inline Matrix identity(int n) {
    Ints steps(n + 1);
    std::iota(steps.begin(), steps.end(), 0);
    return {n, n, steps, Ints(steps.begin(), steps.end() - 1), Floats(n, 1)};
}

// C = α·A·B + β·D through csrgemm2.
struct Product {
    Context& x;
    Matrix A, B, D{0, 0};
    const float *alpha = &one, *beta = nullptr;
    Matrix C{A.rows, B.cols};

#define SIZES x.handle, A.rows, B.cols, A.cols
    int count() {
        size_t bytes;
        OK(hipsparseScsrgemm2_bufferSizeExt(SIZES, alpha, PATTERN(A), PATTERN(B), beta, PATTERN(D), info(), &bytes));
        int entries = 0;
        int status = hipsparseXcsrgemm2Nnz(SIZES, PATTERN(A), PATTERN(B), PATTERN(D), C.descr, C.offsets, &entries, info(), x.buffer);
        C.allocate(entries);
        return status;
    }
    int fill() { return hipsparseScsrgemm2(SIZES, alpha, MATRIX(A), MATRIX(B), beta, MATRIX(D), RESULT(C), info(), x.buffer); }
    int fill_values() {
        return rocsparse_scsrgemm_numeric(x.handle, plain, plain, A.rows, B.cols, A.cols, alpha, MATRIX(A), MATRIX(B), beta,
                                          MATRIX(D), MATRIX(C), x.info, x.buffer);
    }
    Matrix run() { return OK(count()), OK(fill()), C; }
    csrgemm2Info_t info() { return (csrgemm2Info_t)x.info; }
};

struct Sum {
    Context& x;
    Matrix A, B;
    float beta = 1;
    Matrix C{A.rows, A.cols};

    int count() {
        int entries = 0;
        int status = hipsparseXcsrgeamNnz(x.handle, A.rows, A.cols, PATTERN(A), PATTERN(B), C.descr, C.offsets, &entries);
        C.allocate(entries);
        return status;
    }
    int fill() { return hipsparseScsrgeam(x.handle, A.rows, A.cols, &one, MATRIX(A), &beta, MATRIX(B), RESULT(C)); }
    Matrix run() { return OK(count()), OK(fill()), C; }
};

inline bool is(const Matrix& m, Ints offsets, Ints columns, Floats values) {
    return m.offsets.get() == offsets && m.columns.get() == columns && m.values.get() == values;
}
