// What a kernel's HIP source needs to run on the host. It includes nothing, which keeps each compile short.
// The kernel gets one more parameter, `thread_`, through which the macros reach the scheduler.

typedef decltype(sizeof(0)) size_t;

namespace emulator {

typedef unsigned long long Word;

// Mirrors `Stop` in block.rs.
enum Stop : unsigned { WARP = 1, WARP_BARRIER = 2, BLOCK = 3, POLL = 4 };

// Mirrors `Access` in races.rs.
enum Access : unsigned { READ, WRITE, ATOMIC };

// Mirrors `Exchange` in block.rs: what the lanes of a warp brought to their last meeting.
struct Exchange {
    Word ballot;
    Word values[64];
};

// Mirrors the start of `Thread` in block.rs.
struct Thread {
    unsigned index, block, blocks;
    char* shared;
    const Exchange* exchange;
    void (*suspend)(Thread*, Stop, unsigned line, Word value);
    void (*check)(Thread*, unsigned origin, const void* place, size_t bytes, Access, unsigned line);
};

struct Dim { unsigned x, y, z; };

inline const Exchange& meet(Thread* thread, unsigned line, Word value) {
    thread->suspend(thread, WARP, line, value);
    return *thread->exchange;
}

// A lane outside the warp gives the caller its own value.
template <class T> T shuffle(Thread* thread, unsigned line, T value, unsigned lane) {
    Word bits = 0;
    __builtin_memcpy(&bits, &value, sizeof value);
    const Exchange& exchange = meet(thread, line, bits);
    if (lane < LANES) __builtin_memcpy(&value, &exchange.values[lane], sizeof value);
    return value;
}

template <class T, class Change> T update(T* place, Change change) {
    T old = *place;
    *place = change(old);
    return old;
}

// Each word is a pointer, or points to the struct of scalars.
template <class T> struct Argument { static T from(Word word) { return *(const T*)word; } };
template <class T> struct Argument<T*> { static T* from(Word word) { return (T*)word; } };

template <class... Parameters> struct Call {
    // The elements of a braced list are evaluated in order.
    Call(void (*kernel)(Thread*, Parameters...), Thread* thread, Parameters... values) { kernel(thread, values...); }
};

template <class... Parameters> void call(void (*kernel)(Thread*, Parameters...), Thread* thread, const Word* words) {
    Call<Parameters...>{kernel, thread, Argument<Parameters>::from(*words++)...};
}

}  // namespace emulator

#define __global__
#define __device__
#define __restrict__
#define __launch_bounds__(threads)

#define warpSize LANES
#define threadIdx (emulator::Dim{thread_->index, 0, 0})
#define blockIdx (emulator::Dim{thread_->block, 0, 0})
#define gridDim (emulator::Dim{thread_->blocks, 1, 1})

#define __syncthreads() thread_->suspend(thread_, emulator::BLOCK, __LINE__, 0)
#define __builtin_amdgcn_wave_barrier() thread_->suspend(thread_, emulator::WARP_BARRIER, __LINE__, 0)
#define __builtin_amdgcn_fence(order, scope)
#define __threadfence()

#define EMULATOR_CHECK(place, origin, access) thread_->check(thread_, origin, place, sizeof *place, access, __LINE__)
#define EMULATOR_READ(place, origin) EMULATOR_CHECK(place, origin, emulator::READ)
#define EMULATOR_WRITE(place, origin) EMULATOR_CHECK(place, origin, emulator::WRITE)
#define EMULATOR_ATOMIC(place, origin) EMULATOR_CHECK(place, origin, emulator::ATOMIC)
// An atomic load may be waiting for another thread, which must get its turn. On a card it is a plain load.
#define EMULATOR_POLLED_READ(place, origin) \
    thread_->suspend(thread_, emulator::POLL, __LINE__, 0), EMULATOR_READ(place, origin)

#define EMULATOR_LANE (thread_->index % LANES)
#define __shfl(value, lane) emulator::shuffle(thread_, __LINE__, value, unsigned(lane) % LANES)
#define __shfl_xor(value, mask) emulator::shuffle(thread_, __LINE__, value, EMULATOR_LANE ^ (mask))
#define __shfl_up(value, delta) emulator::shuffle(thread_, __LINE__, value, EMULATOR_LANE - (delta))
#define __shfl_down(value, delta) emulator::shuffle(thread_, __LINE__, value, EMULATOR_LANE + (delta))
#define __ballot(vote) emulator::meet(thread_, __LINE__, vote).ballot
#define __any(vote) (__ballot(vote) != 0)
#define __all(vote) (__ballot(!(vote)) == 0)
#define __activemask() (~0ull >> (64 - LANES))

template <class T> T min(T a, T b) { return b < a ? b : a; }
template <class T> T max(T a, T b) { return a < b ? b : a; }
template <class T> T abs(T a) { return a < 0 ? -a : a; }

#define EMULATOR_REAL(T, suffix)                                       \
    inline T fma(T a, T b, T c) { return __builtin_fma##suffix(a, b, c); } \
    inline T min(T a, T b) { return __builtin_fmin##suffix(a, b); }    \
    inline T max(T a, T b) { return __builtin_fmax##suffix(a, b); }    \
    inline T fabs(T a) { return __builtin_fabs##suffix(a); }           \
    inline T sqrt(T a) { return __builtin_sqrt##suffix(a); }           \
    inline T floor(T a) { return __builtin_floor##suffix(a); }         \
    inline T ceil(T a) { return __builtin_ceil##suffix(a); }           \
    inline bool isnan(T a) { return __builtin_isnan(a); }              \
    inline bool isinf(T a) { return __builtin_isinf(a); }
EMULATOR_REAL(float, f)
EMULATOR_REAL(double, )

inline int __popc(unsigned a) { return __builtin_popcount(a); }
inline int __popcll(emulator::Word a) { return __builtin_popcountll(a); }
inline int __clz(unsigned a) { return a ? __builtin_clz(a) : 32; }
inline int __clzll(emulator::Word a) { return a ? __builtin_clzll(a) : 64; }
inline int __ffs(unsigned a) { return __builtin_ffs(a); }
inline int __ffsll(emulator::Word a) { return __builtin_ffsll(a); }
inline unsigned __umulhi(unsigned a, unsigned b) { return emulator::Word(a) * b >> 32; }
inline emulator::Word __umul64hi(emulator::Word a, emulator::Word b) { return (unsigned __int128)a * b >> 64; }
inline emulator::Word __brevll(emulator::Word a) {
    emulator::Word reversed = 0;
    for (int bit = 0; bit < 64; bit++) reversed = reversed << 1 | (a >> bit & 1);
    return reversed;
}
inline unsigned __brev(unsigned a) { return __brevll(a) >> 32; }

// A launch's fibers all run on one host thread, so nothing comes between a load and its store.
#define EMULATOR_UPDATE(name, result) \
    template <class T> T name(T* place, T value) { return emulator::update(place, [=](T old) { return result; }); }
EMULATOR_UPDATE(atomicAdd, old + value)
EMULATOR_UPDATE(atomicMin, min(old, value))
EMULATOR_UPDATE(atomicMax, max(old, value))
EMULATOR_UPDATE(atomicAnd, old & value)
EMULATOR_UPDATE(atomicOr, old | value)
EMULATOR_UPDATE(atomicXor, old ^ value)
EMULATOR_UPDATE(atomicExch, value)
template <class T> T atomicCAS(T* place, T expected, T value) {
    return emulator::update(place, [=](T old) { return old == expected ? value : old; });
}

extern "C" int printf(const char*, ...);
