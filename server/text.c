#include "server/text.h"

#include <ctype.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

/* U+0080 to U+009F in UTF-8, which terminals obey as they do escape sequences. */
static bool starts_c1_control(const unsigned char *text)
{
    return text[0] == 0xC2 && text[1] >= 0x80 && text[1] <= 0x9F;
}

void lm_write_escaped(FILE *stream, const char *text)
{
    for (const unsigned char *at = (const unsigned char *)text; *at; at++) {
        if (starts_c1_control(at)) {
            fprintf(stream, "\\xC2\\x%02X", *++at);
        } else if (iscntrl(*at)) {
            fprintf(stream, "\\x%02X", *at);
        } else {
            fputc(*at, stream);
        }
    }
}

static char *percent_encode(const char *text, const char *kept)
{
    char *encoded = malloc(3 * strlen(text) + 1);
    if (!encoded) {
        return NULL;
    }
    char *out = encoded;
    for (const unsigned char *at = (const unsigned char *)text; *at; at++) {
        if (isalnum(*at) || strchr(kept, *at)) {
            *out++ = (char)*at;
        } else {
            out += snprintf(out, sizeof "%FF", "%%%02X", *at);
        }
    }
    *out = '\0';
    return encoded;
}

char *lm_url_encode(const char *text)
{
    return percent_encode(text, "-._~/");
}

char *lm_url_encode_segment(const char *text)
{
    return percent_encode(text, "-._~");
}
