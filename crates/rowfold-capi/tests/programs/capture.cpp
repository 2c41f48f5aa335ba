// Each call that never waits is captured in a CUDA graph, while another thread makes calls of its own.
#include "formulas.hpp"

#include <atomic>
#include <dlfcn.h>
#include <functional>
#include <thread>

// Makes a call of NVIDIA's driver, whose header may not be installed.
template <typename... Arguments> int cuda(const char* name, Arguments... arguments) {
    static void* driver = dlopen("libcuda.so.1", RTLD_LAZY);
    return ((int (*)(Arguments...))dlsym(driver, name))(arguments...);
}

hipStream_t stream;

// A function that replays the calls, and waits.
std::function<void()> capture(std::function<int()> calls) {
    const int thread_local_mode = 1;
    void *graph = nullptr, *executable = nullptr;
    OK(cuda("cuStreamBeginCapture_v2", stream, thread_local_mode));
    OK(calls());
    OK(cuda("cuStreamEndCapture", stream, &graph));
    OK(cuda("cuGraphInstantiateWithFlags", &executable, graph, 0ull));
    return [=] { OK(hipDeviceSynchronize()), OK(cuda("cuGraphLaunch", executable, stream)), OK(hipStreamSynchronize(stream)); };
}

// Rows of very different lengths, so that a product has several launches side by side.
Grid uneven(int n) {
    Grid grid = random_grid<float>(n, n, 1);
    random_grid<float>(n / 20, n, 60).each([&](int i, int j, Number value) { grid.add(20 * i, j, value); });
    return grid;
}

void refills_are_captured_before_and_after_they_are_planned(Context& x, const Grid& a) {
    for (int earlier_refills : {1, 3}) {
        Product product{x, a, a};
        product.run();
        for (int i = 0; i < earlier_refills; i++) OK(product.fill_values());
        auto replay = capture([&] { return product.fill_values(); });
        for (int i = 0; i < 3; i++) OK(product.fill_values());
        product.A.values.set(Matrix(a.scaled(2)).values.get());
        replay();
        TRUE(product.C.holds(a.scaled(2) * a));
    }
}

void a_captured_sum_outlives_the_handles_analysis(Context& x, const Grid& a) {
    Sum sum{x, a, a.op(1)};
    OK(sum.count());
    auto replay = capture([&] { return sum.fill(); });
    Sum{x, a, a}.run();
    replay();
    TRUE(sum.C.holds(a.plus(1, a.op(1))));
}

void dense_calls_are_captured(Context& x) {
    Array<float> dense(Floats{1, 0, 2, 3});
    Array<int> counts(2), total(1);
    Single<float> alpha(x, 1), beta(x, 0);
    Matrix C(2, 2);
    C.allocate(3);
    auto sparse = C.roc();
    auto f32 = rocsparse_datatype_f32_r;
    rocsparse_dnmat_descr factor;
    OK(rocsparse_create_dnmat_descr(&factor, 2, 2, 2, dense, f32, rocsparse_order_column));
    capture([&] {
        return rocsparse_snnz(x.handle, rocsparse_direction_row, 2, 2, C.descr, dense, 2, counts, total) |
               rocsparse_sdense2csr(x.handle, 2, 2, C.descr, dense, 2, counts, C.values, C.offsets, C.columns) |
               rocsparse_sddmm(x.handle, plain, plain, alpha, factor, factor, beta, sparse.get(), f32,
                               rocsparse_sddmm_alg_default, nullptr);
    })();
    TRUE(total.get() == Ints{3} && is(C, {0, 2, 3}, {0, 1, 1}, {1, 8, 9}));
    OK(rocsparse_destroy_dnmat_descr(factor));
}

int main() {
    Context x, with_device_scalars(true), other;
    Grid a = uneven(400);
    Product elsewhere{other, a, a};
    hipStream_t other_stream;
    OK(hipStreamCreateWithFlags(&stream, hipStreamNonBlocking));
    OK(hipStreamCreateWithFlags(&other_stream, hipStreamNonBlocking));
    OK(hipsparseSetStream(x.handle, stream)), OK(hipsparseSetStream(with_device_scalars.handle, stream));
    OK(hipsparseSetStream(other.handle, other_stream));
    OK(elsewhere.count());
    std::atomic<bool> is_done = false;
    std::thread thread([&] { do OK(elsewhere.fill()); while (!is_done); });

    refills_are_captured_before_and_after_they_are_planned(x, a);
    a_captured_sum_outlives_the_handles_analysis(x, a);
    dense_calls_are_captured(with_device_scalars);

    is_done = true;
    thread.join();
    OK(hipStreamSynchronize(other_stream));
    TRUE(elsewhere.C.holds(a * a));
    return failures != 0;
}
