// Preloaded, it makes one chosen `new` of the GDAL driver's own code fail.
#include <cstdlib>
#include <cstring>
#include <dlfcn.h>
#include <new>

// The allocation that brings this to 0 fails.
int allocations_left;

static bool is_in_driver(const void *code)
{
    Dl_info found;
    return dladdr(code, &found) && strstr(found.dli_fname, "gdal_LAMELLA");
}

void *operator new(size_t size)
{
    const bool fails = allocations_left > 0 && is_in_driver(__builtin_return_address(0)) &&
                       --allocations_left == 0;
    void *memory = fails ? nullptr : malloc(size);
    return memory ? memory : throw std::bad_alloc();
}
