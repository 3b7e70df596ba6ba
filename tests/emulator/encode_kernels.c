/* The encoding kernels, compiled as C. */
#include "tests/emulator/words.h"

// NOLINTBEGIN(bugprone-suspicious-include)
#include "cuda/encode/jpeg_code.cu"
#include "cuda/encode/jpeg_write.cu"
#include "cuda/encode/place.cu"
#include "cuda/encode/png_filter.cu"
#include "cuda/encode/png_frame.cu"
#include "cuda/encode/png_huffman.cu"
#include "cuda/encode/png_write.cu"
// NOLINTEND(bugprone-suspicious-include)
