/* Bad arguments get the vendors' statuses, in the vendors' order, and no array is followed. */
#include "check.h"

#define BAD ((void*)4)
#define PATTERN(descr) descr, 1, BAD, BAD
#define MATRIX(descr) descr, 1, BAD, BAD, BAD
#define IS(call, status) EQUAL(call, rocsparse_status_##status)

static rocsparse_handle h;
static rocsparse_mat_descr d, symmetric;
static const rocsparse_operation none = rocsparse_operation_none;
static const rocsparse_indextype i32 = rocsparse_indextype_i32;
static const rocsparse_datatype f32 = rocsparse_datatype_f32_r;
static const float one = 1;
static size_t bytes;
static int count;

static void handles_and_properties(void) {
    char revision[64];
    IS(rocsparse_create_handle(NULL), invalid_pointer);
    IS(rocsparse_destroy_handle(NULL), invalid_handle);
    IS(rocsparse_set_pointer_mode(h, 2), invalid_value);
    IS(rocsparse_get_version(NULL, NULL), invalid_handle);
    EQUAL(hipsparseGetVersion(NULL, &count), HIPSPARSE_STATUS_NOT_INITIALIZED);
    TRUE(!hipsparseGetVersion(h, &count) && count == 300102 && hipsparseVersionMinor == 1);
    TRUE(!rocsparse_get_version(h, &count) && count == 300300 && ROCSPARSE_VERSION_MINOR == 3);
    TRUE(!rocsparse_get_git_rev(h, revision) && !strncmp(revision, "rowfold", 7));
    TRUE(!strcmp(hipsparseGetErrorName(3), "HIPSPARSE_STATUS_INVALID_VALUE"));
    TRUE(!strcmp(rocsparse_get_status_name(3), "rocsparse_status_invalid_pointer"));
    OK(rocsparse_destroy_mat_descr(NULL) | rocsparse_destroy_mat_info(NULL) | hipsparseSpGEMM_destroyDescr(NULL));
    IS(rocsparse_destroy_spmat_descr(NULL), invalid_pointer);
    EQUAL(hipsparseDestroyDnVec(NULL), HIPSPARSE_STATUS_INVALID_VALUE);
    IS(rocsparse_copy_mat_descr(d, d), invalid_pointer);
    EQUAL(rocsparse_get_mat_type(symmetric), rocsparse_matrix_type_symmetric);
    EQUAL(rocsparse_get_mat_type(NULL), rocsparse_matrix_type_general);
}

static void sums(void) {
    IS(rocsparse_csrgeam_nnz(NULL, -1, 1, PATTERN(NULL), PATTERN(d), d, BAD, BAD), invalid_handle);
    IS(rocsparse_csrgeam_nnz(h, -1, 1, PATTERN(symmetric), PATTERN(d), NULL, BAD, BAD), invalid_pointer);
    IS(rocsparse_csrgeam_nnz(h, -1, 1, PATTERN(symmetric), PATTERN(d), d, BAD, BAD), not_implemented);
    IS(rocsparse_csrgeam_nnz(h, -1, 1, PATTERN(d), PATTERN(d), d, BAD, NULL), invalid_size);
    SAYS("rocsparse_csrgeam_nnz: m is -1");
    TRUE(!rocsparse_csrgeam_nnz(h, 0, 1, PATTERN(d), PATTERN(d), d, BAD, &count) && count == 0);
    IS(rocsparse_csrgeam_nnz(h, 1, 1, PATTERN(d), PATTERN(d), d, BAD, &count), invalid_pointer);
    IS(rocsparse_scsrgeam(h, -1, 1, NULL, MATRIX(d), BAD, MATRIX(d), d, BAD, BAD, BAD), invalid_pointer);
    OK(rocsparse_scsrgeam(h, 1, 0, BAD, MATRIX(d), BAD, MATRIX(d), d, NULL, NULL, NULL));
    EQUAL(hipsparseScsrgeam(h, 1, 1, BAD, MATRIX(symmetric), BAD, MATRIX(d), d, BAD, BAD, BAD), HIPSPARSE_STATUS_NOT_SUPPORTED);
    TRUE(!hipsparseScsrgeam2_bufferSizeExt(NULL, 1, 1, NULL, MATRIX(d), NULL, MATRIX(d), d, NULL, NULL, NULL, &bytes) && bytes == 4);

    int offsets[] = {0, 1}, columns[] = {0};
    IS(rocsparse_scsrgeam(h, 1, 1, &one, d, 1, &one, offsets, columns, &one, d, 0, NULL, offsets, NULL, d, NULL, offsets, NULL),
       invalid_pointer);
    SAYS("C has 1 entries");
}

static void products(void) {
    rocsparse_mat_info info;
    OK(rocsparse_create_mat_info(&info));
#define SIZE(h, op, k, alpha, a, beta, info) \
    rocsparse_scsrgemm_buffer_size(h, op, none, 1, 1, k, alpha, PATTERN(a), PATTERN(d), beta, PATTERN(d), info, &bytes)
#define COUNT(h, m, buffer) \
    rocsparse_csrgemm_nnz(h, none, none, m, 1, 1, PATTERN(d), PATTERN(d), PATTERN(NULL), d, BAD, BAD, info, buffer)
#define FILL(h, m, alpha) \
    rocsparse_scsrgemm(h, none, none, m, 1, 1, alpha, MATRIX(d), MATRIX(d), NULL, MATRIX(NULL), d, BAD, BAD, BAD, info, BAD)
    IS(COUNT(NULL, 1, BAD), invalid_pointer);
    IS(FILL(h, -1, BAD), invalid_size);
    IS(FILL(h, 1, BAD), invalid_pointer);
    SAYS("buffer size");
    IS(SIZE(NULL, none, 1, BAD, d, BAD, NULL), invalid_pointer);
    IS(SIZE(NULL, none, 1, BAD, d, BAD, info), invalid_handle);
    IS(SIZE(h, 0, -1, BAD, d, BAD, info), invalid_value);
    IS(SIZE(h, none, -1, BAD, NULL, BAD, info), invalid_size);
    IS(SIZE(h, none, 1, NULL, d, NULL, info), invalid_pointer);
    IS(SIZE(h, none, 1, BAD, symmetric, NULL, info), not_implemented);
    TRUE(!SIZE(h, none, -1, NULL, NULL, BAD, info) && bytes == 0);
    TRUE(!SIZE(h, none, 1, BAD, d, NULL, info) && bytes > 0);
    IS(COUNT(NULL, -1, BAD), invalid_handle);
    IS(COUNT(h, -1, BAD), invalid_size);
    IS(COUNT(h, 1, NULL), invalid_pointer);
    SAYS("temp_buffer is null");
    IS(FILL(h, 1, NULL), invalid_pointer);
    SAYS("alpha is null");
    OK(rocsparse_destroy_mat_info(info));
}

static void descriptors(void) {
    rocsparse_spmat_descr a, wide, coo;
    rocsparse_dnmat_descr x;
    hipsparseSpMatDescr_t bare;
    IS(rocsparse_create_csr_descr(&a, 2, 2, 5, NULL, BAD, BAD, i32, i32, 0, f32), invalid_size);
    IS(rocsparse_create_csr_descr(&a, 2, 2, 0, NULL, BAD, BAD, 9, i32, 0, f32), invalid_pointer);
    IS(rocsparse_create_csr_descr(&a, 2, 2, 1, BAD, BAD, BAD, 9, i32, 0, f32), invalid_value);
    OK(hipsparseCreateCsr(&bare, 2, 2, 0, NULL, NULL, NULL, HIPSPARSE_INDEX_32I, HIPSPARSE_INDEX_32I, 0, HIP_R_32F));
    OK(rocsparse_create_csr_descr(&a, 2, 2, 1, BAD, BAD, BAD, i32, i32, 0, f32));
    OK(rocsparse_create_csr_descr(&wide, 2, 2, 1, BAD, BAD, BAD, rocsparse_indextype_i64, i32, 1, f32));
    OK(rocsparse_create_coo_descr(&coo, 2, 2, 1, BAD, BAD, BAD, i32, 0, f32));
    IS(rocsparse_create_dnmat_descr(&x, 2, 3, 2, BAD, f32, rocsparse_order_row), invalid_size);
    OK(rocsparse_create_dnmat_descr(&x, 2, 2, 2, BAD, f32, rocsparse_order_row));
    IS(rocsparse_dnmat_set_strided_batch(x, 2, 3), invalid_value);
    IS(rocsparse_csr_set_pointers(a, NULL, BAD, BAD), invalid_pointer);

    int64_t rows, cols, entries;
    const void* arrays[3];
    hipsparseIndexType_t widths[2];
    hipsparseIndexBase_t base;
    hipDataType type;
    hipsparseOrder_t order;
    hipsparseFillMode_t fill = HIPSPARSE_FILL_MODE_UPPER, filled;
    OK(hipsparseConstCsrGet(wide, &rows, &cols, &entries, arrays, arrays + 1, arrays + 2, widths, widths + 1, &base, &type));
    TRUE(rows == 2 && entries == 1 && arrays[2] == BAD && base == 1 && type == HIP_R_32F);
    TRUE(widths[0] == HIPSPARSE_INDEX_64I && widths[1] == HIPSPARSE_INDEX_32I);
    TRUE(!hipsparseConstDnMatGet(x, &rows, &cols, &entries, arrays, &type, &order) && order == HIPSPARSE_ORDER_ROW);
    OK(hipsparseSpMatSetAttribute(a, HIPSPARSE_SPMAT_FILL_MODE, &fill, sizeof fill));
    TRUE(!hipsparseSpMatGetAttribute(a, HIPSPARSE_SPMAT_FILL_MODE, &filled, sizeof fill) && filled == fill);
    IS(rocsparse_spmat_get_attribute(a, rocsparse_spmat_fill_mode, &filled, 1), invalid_size);

#define SPGEMM(b, d, type, stage) rocsparse_spgemm(h, none, none, BAD, a, b, NULL, d, a, type, 0, stage, &bytes, NULL)
    IS(SPGEMM(a, NULL, f32, 9), invalid_pointer);
    IS(SPGEMM(coo, a, f32, 9), invalid_value);
    IS(SPGEMM(coo, a, f32, 1), not_implemented);
    IS(SPGEMM(wide, a, rocsparse_datatype_f64_r, 1), not_implemented);
    IS(SPGEMM(wide, a, f32, 1), type_mismatch);
    OK(SPGEMM(a, a, f32, 1));
#define SDDMM(op, type, size) rocsparse_sddmm_buffer_size(h, op, none, BAD, x, x, BAD, a, type, 0, size)
    IS(SDDMM(none, rocsparse_datatype_f64_r, NULL), not_implemented);
    IS(SDDMM(rocsparse_operation_conjugate_transpose, f32, NULL), invalid_pointer);
    IS(SDDMM(rocsparse_operation_conjugate_transpose, f32, &bytes), not_implemented);
    IS(rocsparse_dense_to_sparse(h, x, a, 0, NULL, NULL), invalid_pointer);
    OK(rocsparse_csr_set_strided_batch(a, 2, 3, 1));
    IS(SPGEMM(a, a, f32, 1), not_implemented);
    SAYS("batches");
    OK(rocsparse_destroy_spmat_descr(a) | rocsparse_destroy_spmat_descr(wide) | rocsparse_destroy_spmat_descr(coo));
    OK(rocsparse_destroy_dnmat_descr(x) | hipsparseDestroySpMat(bare));
}

static void dense_counts(void) {
    int counts[] = {7, 7, 7};
    IS(rocsparse_snnz(h, 2, -1, 1, d, BAD, 1, BAD, BAD), invalid_value);
    EQUAL(hipsparseSnnz(h, 2, 1, 1, d, BAD, 1, BAD, BAD), HIPSPARSE_STATUS_INVALID_VALUE);
    IS(rocsparse_snnz(h, 0, 2, 1, NULL, BAD, 1, BAD, BAD), invalid_size);
    IS(rocsparse_snnz(h, 0, 1, 1, symmetric, NULL, 1, BAD, BAD), not_implemented);
    OK(rocsparse_snnz(h, 0, 2, 0, NULL, NULL, 2, counts, &count));
    TRUE(count == 0 && counts[1] == 0 && counts[2] == 7);
}

int main(void) {
    OK(rocsparse_create_handle(&h) | rocsparse_create_mat_descr(&d) | rocsparse_create_mat_descr(&symmetric));
    OK(rocsparse_set_mat_type(symmetric, rocsparse_matrix_type_symmetric));
    handles_and_properties();
    sums();
    products();
    descriptors();
    dense_counts();
    return failures != 0;
}
