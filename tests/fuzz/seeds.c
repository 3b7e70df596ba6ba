/* Writes the fuzzer's first inputs into the current folder. */
#include "tests/fuzz/seed.h"

#include <stdio.h>
#include <stdlib.h>

static bool write_seed(uint32_t number, const uint8_t *bytes, size_t size)
{
    char name[32];
    snprintf(name, sizeof name, "seed-%u", number);
    FILE *file = fopen(name, "wb");
    if (!file) {
        return false;
    }
    const bool written = fwrite(bytes, 1, size, file) == size;
    return fclose(file) == 0 && written;
}

int main(void)
{
    for (uint32_t i = 0; i < TEST_SEED_COUNT; i++) {
        const test_bytes seed = test_make_seed(i);
        const bool written = write_seed(i, seed.bytes, seed.size);
        free(seed.bytes);
        if (!written) {
            perror("cannot write a seed");
            return EXIT_FAILURE;
        }
    }
    return EXIT_SUCCESS;
}
