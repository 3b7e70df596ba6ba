/* Building JSON documents. As in jansson, NULL means that memory ran out. */
#ifndef LM_SERVER_JSON_H
#define LM_SERVER_JSON_H

#include <jansson.h>

/* A JSON string. JSON cannot hold text that is not UTF-8, so that is percent-encoded. */
json_t *lm_json_text(const char *text);

typedef struct {
    const char *key;
    json_t *value;
} lm_json_field;

/* An object that takes the fields' values. */
json_t *lm_json_object(const lm_json_field *fields, size_t count);

#endif
