/* Rowfold's stand-in for the HIP runtime has host calls only, and no kernel language. */
#include "hip_runtime_api.h"
