/* The encoding kernels, compiled as C. */
#include "tests/emulator/words.h"

#include "cuda/kernel.h"
