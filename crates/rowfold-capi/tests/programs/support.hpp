// Matrices in memory from hipMalloc, and a dense reference. Values are small integers, so every sum is exact.
#pragma once

#include "check.h"

#include <complex>
#include <hip/hip_runtime.h>
#include <memory>
#include <random>
#include <vector>

using Number = std::complex<double>;

template <typename T> struct Kind;
#define KIND(T, L, l, Hip, Roc, hip_name, roc_name)                                                                    \
    template <> struct Kind<T> {                                                                                       \
        using H = Hip;                                                                                                 \
        using R = Roc;                                                                                                 \
        static constexpr auto hip = hip_name;                                                                          \
        static constexpr auto roc = roc_name;                                                                          \
        static constexpr auto geam = rocsparse_##l##csrgeam;                                                           \
        static constexpr auto gemm_size = rocsparse_##l##csrgemm_buffer_size;                                          \
        static constexpr auto gemm = rocsparse_##l##csrgemm;                                                           \
        static constexpr auto numeric = rocsparse_##l##csrgemm_numeric;                                                \
        static constexpr auto nnz = rocsparse_##l##nnz;                                                                \
        static constexpr auto to_csr = rocsparse_##l##dense2csr;                                                       \
        static constexpr auto to_coo = rocsparse_##l##dense2coo;                                                       \
        static constexpr auto hip_to_csc = hipsparse##L##dense2csc;                                                    \
        static constexpr auto hip_gemm = hipsparse##L##csrgemm;                                                        \
    };
KIND(float, S, s, float, float, HIP_R_32F, rocsparse_datatype_f32_r)
KIND(double, D, d, double, double, HIP_R_64F, rocsparse_datatype_f64_r)
KIND(std::complex<float>, C, c, hipComplex, rocsparse_float_complex, HIP_C_32F, rocsparse_datatype_f32_c)
KIND(std::complex<double>, Z, z, hipDoubleComplex, rocsparse_double_complex, HIP_C_64F, rocsparse_datatype_f64_c)

template <typename T> T narrowed(Number z) {
    if constexpr (std::is_floating_point_v<T>) return T(z.real());
    else return T(z);
}

// An array of exactly its length, which is null if that is 0. It converts to a pointer to any type.
template <typename T> struct Array {
    std::shared_ptr<T> memory;
    size_t len;

    explicit Array(size_t len = 0) : len(len) {
        T* pointer = nullptr;
        OK(hipMalloc(&pointer, len * sizeof(T)));
        OK(hipMemset(pointer, 0xff, len * sizeof(T)));
        memory.reset(pointer, hipFree);
    }
    Array(const std::vector<T>& host) : Array(host.size()) { set(host); }
    void set(const std::vector<T>& host) { OK(hipMemcpy(*this, host.data(), len * sizeof(T), hipMemcpyHostToDevice)); }
    std::vector<T> get() const {
        std::vector<T> host(len);
        OK(hipMemcpy(host.data(), *this, len * sizeof(T), hipMemcpyDeviceToHost));
        return host;
    }
    template <typename U> operator U*() const { return (U*)memory.get(); }
};

// A dense matrix that knows which of its places are stored.
struct Grid {
    int rows, cols;
    std::vector<Number> values;
    std::vector<char> stored;

    Grid(int rows, int cols) : rows(rows), cols(cols), values(rows * cols), stored(rows * cols) {}
    void add(int i, int j, Number value) { values[i * cols + j] += value, stored[i * cols + j] = 1; }
    Number at(int i, int j) const { return values[i * cols + j]; }
    template <typename F> void each(F visit) const {
        for (int at = 0; at < rows * cols; at++)
            if (stored[at]) visit(at / cols, at % cols, values[at]);
    }
    // 0, 1 or 2: itself, its transpose, or its conjugate transpose.
    Grid op(int op) const {
        Grid turned(cols, rows);
        each([&](int i, int j, Number value) { turned.add(j, i, op == 2 ? conj(value) : value); });
        return op ? turned : *this;
    }
    Grid plus(Number scale, const Grid& other) const {
        Grid sum = *this;
        other.each([&](int i, int j, Number value) { sum.add(i, j, scale * value); });
        return sum;
    }
    Grid scaled(Number scale) const { return Grid(rows, cols).plus(scale, *this); }
    Grid operator*(const Grid& b) const {
        Grid c(rows, b.cols);
        each([&](int i, int k, Number value) {
            for (int j = 0; j < b.cols; j++)
                if (b.stored[k * b.cols + j]) c.add(i, j, value * b.at(k, j));
        });
        return c;
    }
};

// No stored value is zero.
template <typename T> Grid random_grid(int rows, int cols, unsigned percent = 20) {
    static thread_local std::mt19937 random(1);
    Grid grid(rows, cols);
    for (int at = 0; at < rows * cols; at++) {
        Number value(random() % 4 + 1.0, random() % 5 - 2.0);
        if (random() % 100 < percent) grid.add(at / cols, at % cols, narrowed<T>(value));
    }
    return grid;
}

template <typename T, typename O = int, typename I = int> struct Csr {
    int rows, cols, base, nnz = 0;
    Array<O> offsets;
    Array<I> columns;
    Array<T> values;
    std::shared_ptr<_rocsparse_mat_descr> owned_descr;
    rocsparse_mat_descr descr;

    // A result that is not counted yet.
    Csr(int rows, int cols, int base = 0) : rows(rows), cols(cols), base(base), offsets(rows + 1) {
        OK(rocsparse_create_mat_descr(&descr));
        OK(rocsparse_set_mat_index_base(descr, rocsparse_index_base(base)));
        owned_descr.reset(descr, rocsparse_destroy_mat_descr);
    }
    Csr(int rows, int cols, std::vector<O> starts, std::vector<I> indices, std::vector<T> numbers) : Csr(rows, cols) {
        offsets = starts, columns = indices, values = numbers, nnz = indices.size();
    }
    Csr(const Grid& grid, int base = 0) : Csr(grid.rows, grid.cols, base) {
        std::vector<O> starts(rows + 1, base);
        std::vector<I> indices;
        std::vector<T> numbers;
        grid.each([&](int i, int j, Number value) {
            for (int later = i + 1; later <= rows; later++) starts[later]++;
            indices.push_back(j + base), numbers.push_back(narrowed<T>(value));
        });
        offsets = starts, columns = indices, values = numbers, nnz = indices.size();
    }
    void allocate(int entries) { nnz = entries, columns = Array<I>(entries), values = Array<T>(entries); }
    bool holds(const Grid& grid) const {
        Csr wanted(grid, base);
        return offsets.get() == wanted.offsets.get() && columns.get() == wanted.columns.get() &&
               values.get() == wanted.values.get();
    }
    std::shared_ptr<_rocsparse_spmat_descr> roc() const {
        rocsparse_spmat_descr made = nullptr;
        OK(rocsparse_create_csr_descr(&made, rows, cols, nnz, offsets, columns, values, rocsparse_indextype(width<O>),
                                      rocsparse_indextype(width<I>), rocsparse_index_base(base), Kind<T>::roc));
        return {made, rocsparse_destroy_spmat_descr};
    }
    std::shared_ptr<void> hip(bool with_offsets = true) const {
        hipsparseSpMatDescr_t made = nullptr;
        OK(hipsparseCreateCsr(&made, rows, cols, nnz, with_offsets ? (void*)offsets : nullptr, columns, values,
                              hipsparseIndexType_t(width<O>), hipsparseIndexType_t(width<I>),
                              hipsparseIndexBase_t(base), Kind<T>::hip));
        return {made, hipsparseDestroySpMat};
    }
    template <typename J> static constexpr int width = sizeof(J) == 4 ? 2 : 3;
};

#define PATTERN(m) (m).descr, (m).nnz, (m).offsets, (m).columns
#define MATRIX(m) (m).descr, (m).nnz, (m).values, (m).offsets, (m).columns
#define RESULT(m) (m).descr, (m).values, (m).offsets, (m).columns
#define NO_PATTERN nullptr, 0, nullptr, nullptr
#define NO_MATRIX nullptr, 0, nullptr, nullptr, nullptr

// A handle and an info, which serve both vendors, with scalars and counts where the pointer mode wants them.
struct Context {
    rocsparse_handle handle;
    rocsparse_mat_info info;
    bool on_device;
    Array<char> buffer{16};

    explicit Context(bool on_device = false) : on_device(on_device) {
        OK(rocsparse_create_handle(&handle));
        OK(rocsparse_create_mat_info(&info));
        OK(rocsparse_set_pointer_mode(handle, rocsparse_pointer_mode(on_device)));
    }
    Context(const Context&) = delete;
    ~Context() {
        OK(rocsparse_destroy_handle(handle));
        OK(rocsparse_destroy_mat_info(info));
    }
};

template <typename T> struct Single {
    bool on_device;
    T host;
    Array<T> device;

    Single(const Context& context, T value) : on_device(context.on_device), host(value), device(std::vector<T>{value}) {}
    T get() const { return on_device ? device.get()[0] : host; }
    template <typename U> operator U*() { return on_device ? (U*)device : (U*)&host; }
};

constexpr auto plain = rocsparse_operation_none;
inline rocsparse_operation roc_op(int op) { return rocsparse_operation(plain + op); }
