/* The program's commands, one a file. */
#ifndef LM_SERVER_COMMAND_COMMAND_H
#define LM_SERVER_COMMAND_COMMAND_H

#include "server/settings/settings.h"

enum {
    LM_EXIT_USAGE = 2
};

typedef struct {
    const char *name, *operands, *summary;
    int min_operands, max_operands;          /* settings->path or ->id, then settings->output */
    unsigned place;                          /* its LM_IN_ bit */
    int (*run)(const lm_settings *settings); /* returns the exit status */
} lm_command;

extern const lm_command lm_serve_command, lm_info_command, lm_decode_command, lm_bench_command,
    lm_sign_command;

/* Reads the command's arguments and configuration, and runs it. argv[0] is its name. */
int lm_command_run(const lm_command *command, int argc, char **argv);

int lm_print_version(void);

/* Prints a document, which it takes, and returns the exit status. NULL means no memory. */
int lm_print_json(json_t *document);

#endif
