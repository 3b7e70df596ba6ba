/* The device of a build without nvcc. Nothing gets past lm_device_start. */
#include "cuda/device.h"

bool lm_device_start(lm_device_info *info, lm_error *error)
{
    (void)info;
    return lm_fail(error, LM_ERROR_DEVICE, "this build has no CUDA support");
}
