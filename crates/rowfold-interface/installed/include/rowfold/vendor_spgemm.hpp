// C = A·B for zero-based CSR matrices, in the shape of AMP's VendorSpGEMM. Link with -lrocsparse.
#ifndef ROWFOLD_VENDOR_SPGEMM_HPP
#define ROWFOLD_VENDOR_SPGEMM_HPP

#include "../rocsparse/rocsparse.h"

#include <cstdint>
#include <memory>
#include <stdexcept>
#include <type_traits>

namespace rowfold {

// A failed call, with its full reason.
class Error : public std::runtime_error {
  public:
    explicit Error(rocsparse_status status) : std::runtime_error(rowfold_last_error()), status_(status) {}
    rocsparse_status status() const noexcept { return status_; }

  private:
    rocsparse_status status_;
};

// A is M×K and B is K×N. The arrays are all in CUDA, HIP or host memory, and outlive the work on them.
// On a GPU, that work is ordered on the default stream.
template <typename rowidx_t, typename colidx_t, typename scalar_t> class VendorSpGEMM {
    template <typename I>
    using is_index = std::integral_constant<bool, std::is_integral<I>::value && std::is_signed<I>::value &&
                                                      (sizeof(I) == 4 || sizeof(I) == 8)>;
    static_assert(is_index<rowidx_t>::value && is_index<colidx_t>::value, "indices are signed, with 32 or 64 bits");
    static_assert(sizeof(rowidx_t) >= sizeof(colidx_t), "row starts are at least as wide as columns");
    static_assert(std::is_same<scalar_t, float>::value || std::is_same<scalar_t, double>::value,
                  "values are float or double");

  public:
    // C_rs has room for M + 1 row starts.
    VendorSpGEMM(const int64_t M, const int64_t N, const int64_t K, const int64_t A_nnz, rowidx_t* A_rs,
                 colidx_t* A_cols, scalar_t* A_vals, const int64_t B_nnz, rowidx_t* B_rs, colidx_t* B_cols,
                 scalar_t* B_vals, rowidx_t* C_rs)
        : handle_(open()), a_(describe(M, K, A_nnz, A_rs, A_cols, A_vals)),
          b_(describe(K, N, B_nnz, B_rs, B_cols, B_vals)), c_(describe(M, N, 0, C_rs, nullptr, nullptr)),
          none_(describe(0, 0, 0, nullptr, nullptr, nullptr)) {}

    // Writes C's row starts, and returns the number of its entries.
    int64_t getCnnz() {
        run(rocsparse_spgemm_stage_nnz);
        int64_t entries = 0;
        check(rocsparse_spmat_get_nnz(c_.get(), &entries));
        counted_ = true;
        return entries;
    }

    // Writes C's columns and values. C_rs holds what getCnnz wrote. Call it again after changing A's or B's values.
    void compute(rowidx_t* C_rs, colidx_t* C_cols, scalar_t* C_vals) {
        if (!counted_) getCnnz();
        if (C_rs || C_cols || C_vals) check(rocsparse_csr_set_pointers(c_.get(), C_rs, C_cols, C_vals));
        run(rocsparse_spgemm_stage_compute);
    }

  private:
    struct Destroy {
        void operator()(rocsparse_handle handle) const { rocsparse_destroy_handle(handle); }
        void operator()(rocsparse_spmat_descr matrix) const { rocsparse_destroy_spmat_descr(matrix); }
    };
    template <typename Pointer> using Owned = std::unique_ptr<typename std::remove_pointer<Pointer>::type, Destroy>;

    static void check(rocsparse_status status) {
        if (status != rocsparse_status_success) throw Error(status);
    }

    template <typename I> static rocsparse_indextype index_type() {
        return sizeof(I) == 4 ? rocsparse_indextype_i32 : rocsparse_indextype_i64;
    }

    static rocsparse_datatype value_type() {
        return sizeof(scalar_t) == 4 ? rocsparse_datatype_f32_r : rocsparse_datatype_f64_r;
    }

    static Owned<rocsparse_handle> open() {
        rocsparse_handle handle = nullptr;
        check(rocsparse_create_handle(&handle));
        return Owned<rocsparse_handle>(handle);
    }

    static Owned<rocsparse_spmat_descr> describe(int64_t rows, int64_t cols, int64_t entries, rowidx_t* starts,
                                                 colidx_t* columns, scalar_t* values) {
        rocsparse_spmat_descr matrix = nullptr;
        check(rocsparse_create_csr_descr(&matrix, rows, cols, entries, starts, columns, values, index_type<rowidx_t>(),
                                         index_type<colidx_t>(), rocsparse_index_base_zero, value_type()));
        return Owned<rocsparse_spmat_descr>(matrix);
    }

    void run(rocsparse_spgemm_stage stage) {
        const scalar_t one = 1;
        check(rocsparse_spgemm(handle_.get(), rocsparse_operation_none, rocsparse_operation_none, &one, a_.get(),
                               b_.get(), nullptr, none_.get(), c_.get(), value_type(), rocsparse_spgemm_alg_default,
                               stage, nullptr, nullptr));
    }

    Owned<rocsparse_handle> handle_;
    Owned<rocsparse_spmat_descr> a_, b_, c_, none_;
    bool counted_ = false;
};

} // namespace rowfold

#endif
