/* The decoding and rendering kernels, compiled as C. */
#include "tests/emulator/words.h"

#include "cuda/block/thread.cu"
#include "cuda/block/warp.cu"
#include "cuda/pack.cu"
#include "cuda/render.cu"
#include "cuda/wavelet.cu"
