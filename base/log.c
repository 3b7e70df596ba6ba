#include "base/log.h"

#include <stdarg.h>
#include <stdio.h>

static lm_log_sink *current_sink;

void lm_log_set_sink(lm_log_sink *sink)
{
    current_sink = sink;
}

void lm_log(lm_log_level level, const char *format, ...)
{
    if (!current_sink) {
        return;
    }
    char message[1024];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    current_sink(level, message);
}
