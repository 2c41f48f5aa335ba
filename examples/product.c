/* Squares a matrix with hipSPARSE's csrgemm: on the GPU if there is one. */
#include <hip/hip_runtime_api.h>
#include <hipsparse/hipsparse.h>
#include <stdio.h>
#include <stdlib.h>

#define CHECK(call) if (call) { fprintf(stderr, "%s failed\n", #call); exit(1); }

static void* upload(const void* host, size_t bytes) {
    void* device;
    CHECK(hipMalloc(&device, bytes));
    if (host) CHECK(hipMemcpy(device, host, bytes, hipMemcpyHostToDevice));
    return device;
}

int main(void) {
    int offsets[3] = {0, 2, 3}, columns[4] = {0, 1, 1}, entries;
    double values[4] = {1, 2, 3};
    int *a_offsets = upload(offsets, sizeof offsets), *a_columns = upload(columns, sizeof columns);
    int* c_offsets = upload(NULL, sizeof offsets);
    double* a_values = upload(values, sizeof values);

    const hipsparseOperation_t plain = HIPSPARSE_OPERATION_NON_TRANSPOSE;
    hipsparseHandle_t handle;
    hipsparseMatDescr_t descr;
    CHECK(hipsparseCreate(&handle));
    CHECK(hipsparseCreateMatDescr(&descr));
    CHECK(hipsparseXcsrgemmNnz(handle, plain, plain, 2, 2, 2, descr, 3, a_offsets, a_columns,
                               descr, 3, a_offsets, a_columns, descr, c_offsets, &entries));
    int* c_columns = upload(NULL, entries * sizeof(int));
    double* c_values = upload(NULL, entries * sizeof(double));
    CHECK(hipsparseDcsrgemm(handle, plain, plain, 2, 2, 2, descr, 3, a_values, a_offsets, a_columns,
                            descr, 3, a_values, a_offsets, a_columns, descr, c_values, c_offsets, c_columns));

    CHECK(hipMemcpy(offsets, c_offsets, sizeof offsets, hipMemcpyDeviceToHost));
    CHECK(hipMemcpy(columns, c_columns, entries * sizeof(int), hipMemcpyDeviceToHost));
    CHECK(hipMemcpy(values, c_values, entries * sizeof(double), hipMemcpyDeviceToHost));
    for (int row = 0; row < 2; row++)
        for (int at = offsets[row]; at < offsets[row + 1]; at++) printf("%d %d %g\n", row, columns[at], values[at]);
    return hipsparseDestroyMatDescr(descr) || hipsparseDestroy(handle);
}
