/* HIP's types: from HIP's own headers where there are any, and otherwise from Rowfold's. */
#ifndef ROWFOLD_HIP_H
#define ROWFOLD_HIP_H

#if defined(__has_include) && !defined(ROWFOLD_WITHOUT_HIP)
#if __has_include(<hip/hip_runtime.h>)
#define ROWFOLD_WITH_HIP
#endif
#endif

#ifdef ROWFOLD_WITH_HIP
#include <hip/hip_runtime.h>
#include <hip/hip_complex.h>
#include <hip/library_types.h>
#else
#include "hip_types.h"
#endif

#endif
