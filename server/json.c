#include "server/json.h"

#include "server/text.h"

#include <stdbool.h>
#include <stdlib.h>

json_t *lm_json_text(const char *text)
{
    json_t *string = json_string(text);
    if (string) {
        return string;
    }
    char *encoded = lm_url_encode(text);
    string = json_string(encoded);
    free(encoded);
    return string;
}

json_t *lm_json_object(const lm_json_field *fields, size_t count)
{
    json_t *object = json_object();
    bool complete = true;
    for (size_t i = 0; i < count; i++) {
        complete &= json_object_set_new(object, fields[i].key, fields[i].value) == 0;
    }
    if (!complete) {
        json_decref(object);
        return NULL;
    }
    return object;
}
