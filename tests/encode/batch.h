/* Runs the device's encoding stage. Its programs are built twice: for the emulator, and with ON_GPU
 * set to 1. */
#ifndef LM_TESTS_ENCODE_BATCH_H
#define LM_TESTS_ENCODE_BATCH_H

#include "tests/encode/pictures.h"

#ifndef ON_GPU
#define ON_GPU 0
#endif

typedef struct {
    uint64_t launches;
    double seconds; /* on the device, without transfers */
} batch_cost;

/* Skips the program if there is no device. Call it from main. */
void batch_need_device(void);

/* Gives each picture its file, and checks that nothing was written outside scratch and files. */
batch_cost batch_encode(test_picture *pictures, size_t count);

#endif
