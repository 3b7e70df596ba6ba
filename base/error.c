#include "base/error.h"

#include <stdarg.h>
#include <stdio.h>

void lm_error_set(lm_error *error, lm_error_code code, const char *format, ...)
{
    if (!error) {
        return;
    }
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(error->message, sizeof error->message, format, arguments);
    va_end(arguments);
    error->code = code;
}

void lm_error_prefix(lm_error *error, const char *format, ...)
{
    if (!error) {
        return;
    }
    const lm_error cause = *error;
    char context[sizeof cause.message];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(context, sizeof context, format, arguments);
    va_end(arguments);
    lm_error_set(error, cause.code, "%s: %s", context, cause.message);
}
