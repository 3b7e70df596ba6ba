/* A temporary folder and a server on it, inside a fuzz target. Both last until the program ends,
 * and whatever goes wrong aborts it. */
#ifndef LM_TESTS_FUZZ_SITE_H
#define LM_TESTS_FUZZ_SITE_H

#include "server/service.h"

#include <stdio.h>

void site_require(bool promise);

/* The path of a name in the folder, or with "" of the folder; valid until the next call. */
const char *site_path(const char *name);

/* Makes the folders that lead to the file too. False if the name is no good for a file. */
bool site_write(const char *name, const void *bytes, size_t size);

/* A file, or a folder with all in it. */
void site_remove(const char *name);

/* `configuration` is the text of a file in the folder. */
const lm_service *site_serve(const char *configuration);

/* A connection to write a request to, which must ask for it to be closed. */
FILE *site_connect(void);

/* Ends the connection, and gives the start of the reply. That is HTTP, and has no path in it. */
const char *site_reply(FILE *connection, long *status);

#endif
