/* The encoders' kernels, for cuda/kernels.h. */
#ifndef LM_CUDA_ENCODE_KERNELS_H
#define LM_CUDA_ENCODE_KERNELS_H

#define LM_ENCODE_KERNELS(X)

#endif
