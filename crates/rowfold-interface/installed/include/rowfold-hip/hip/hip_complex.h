/* HIP's complex arithmetic, for the host. */
#ifndef ROWFOLD_HIP_COMPLEX_H
#define ROWFOLD_HIP_COMPLEX_H

#include "library_types.h"

#include <math.h>

#define ROWFOLD_COMPLEX(Z, R, f)                                                                                       \
    static inline Z make_##Z(R re, R im) {                                                                             \
        Z z = {re, im};                                                                                                \
        return z;                                                                                                      \
    }                                                                                                                  \
    static inline R hipCreal##f(Z z) { return z.x; }                                                                   \
    static inline R hipCimag##f(Z z) { return z.y; }                                                                   \
    static inline R hipCsqabs##f(Z z) { return z.x * z.x + z.y * z.y; }                                                \
    static inline R hipCabs##f(Z z) { return hypot##f(z.x, z.y); }                                                     \
    static inline Z hipConj##f(Z z) { return make_##Z(z.x, -z.y); }                                                    \
    static inline Z hipCadd##f(Z a, Z b) { return make_##Z(a.x + b.x, a.y + b.y); }                                    \
    static inline Z hipCsub##f(Z a, Z b) { return make_##Z(a.x - b.x, a.y - b.y); }                                    \
    static inline Z hipCmul##f(Z a, Z b) { return make_##Z(a.x * b.x - a.y * b.y, a.x * b.y + a.y * b.x); }            \
    static inline Z hipCfma##f(Z a, Z b, Z c) { return hipCadd##f(hipCmul##f(a, b), c); }                              \
    static inline Z hipCdiv##f(Z a, Z b) {                                                                             \
        Z scaled = hipCmul##f(a, hipConj##f(b));                                                                       \
        return make_##Z(scaled.x / hipCsqabs##f(b), scaled.y / hipCsqabs##f(b));                                       \
    }

ROWFOLD_COMPLEX(hipFloatComplex, float, f)
ROWFOLD_COMPLEX(hipDoubleComplex, double, )
#undef ROWFOLD_COMPLEX

static inline hipComplex make_hipComplex(float re, float im) { return make_hipFloatComplex(re, im); }

#endif
