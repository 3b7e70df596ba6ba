/* Every kernel. Each is defined in its stage's .cu file. */
#ifndef LM_CUDA_KERNELS_H
#define LM_CUDA_KERNELS_H

#include "cuda/device.h"
#include "cuda/encode/kernels.h"

#define LM_KERNELS(X) LM_ENCODE_KERNELS(X)

LM_BEGIN_C
#define LM_DECLARE_KERNEL(name) extern const lm_kernel name;
LM_KERNELS(LM_DECLARE_KERNEL)
#undef LM_DECLARE_KERNEL
LM_END_C

#endif
