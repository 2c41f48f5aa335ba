/* The types of HIP that the sparse interfaces mention, for machines without ROCm. */
#ifndef ROWFOLD_HIP_TYPES_H
#define ROWFOLD_HIP_TYPES_H

#include "hip_data_type.h"

/* On an NVIDIA card, this is a cudaStream_t. */
typedef struct ihipStream_t* hipStream_t;

typedef struct hipFloatComplex {
    float x, y;
} hipFloatComplex;

typedef struct hipDoubleComplex {
    double x, y;
} hipDoubleComplex;

typedef hipFloatComplex hipComplex;

#endif
