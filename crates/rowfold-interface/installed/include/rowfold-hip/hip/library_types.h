#include "../../rowfold/hip_types.h"
