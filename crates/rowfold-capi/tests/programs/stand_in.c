/* The stand-in for the HIP runtime reports its device and its errors. */
#include "check.h"

#include <hip/hip_runtime_api.h>

int main(void) {
    int count = 0, device = -1;
    size_t free_bytes = 0, total_bytes = 0;
    void* pointer;
    hipDeviceProp_t properties;
    OK(hipInit(0)), OK(hipGetDeviceCount(&count)), OK(hipSetDevice(0)), OK(hipGetDevice(&device));
    OK(hipGetDeviceProperties(&properties, device)), OK(hipMemGetInfo(&free_bytes, &total_bytes));
    TRUE(count > 0 && device == 0 && total_bytes >= free_bytes && properties.totalGlobalMem > 0);
    EQUAL(hipSetDevice(count), hipErrorInvalidDevice);
    EQUAL(hipMalloc(&pointer, (size_t)1 << 60), hipErrorOutOfMemory);
    TRUE(!strcmp(hipGetErrorName(hipPeekAtLastError()), "hipErrorOutOfMemory"));
    TRUE(!strcmp(hipGetErrorString(hipGetLastError()), "out of memory"));
    OK(hipGetLastError()), OK(hipMallocAsync(&pointer, 8, 0)), OK(hipFreeAsync(pointer, 0)), OK(hipDeviceSynchronize());
    return failures != 0;
}
