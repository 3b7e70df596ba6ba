#include "server/command/command.h"
#include "server/log.h"
#include "server/metadata.h"
#include "server/service.h"

static int run(const lm_settings *settings)
{
    lm_service service = {0};
    lm_error error;
    json_t *metadata =
        lm_service_open_file(&service, settings, &error)
            ? lm_metadata(service.image, &(lm_audience){"", service.image->id, settings->reveal},
                          &error)
            : NULL;
    const int status =
        metadata ? lm_print_json(metadata) : lm_report_failure(settings->path, &error);
    lm_service_close(&service);
    return status;
}

const lm_command lm_info_command = {
    "info", "FILE", "Print an image's metadata as JSON", 1, 1, LM_IN_INFO, run,
};
