/* The library never prints. It hands its few messages to whoever asks for them. */
#ifndef LM_BASE_LOG_H
#define LM_BASE_LOG_H

typedef enum {
    LM_LOG_INFO,
    LM_LOG_WARNING,
    LM_LOG_ERROR,
} lm_log_level;

/* Called from any thread. The message may hold text from files, so the sink escapes it. */
typedef void lm_log_sink(lm_log_level level, const char *message);

/* Call before any thread starts. */
void lm_log_set_sink(lm_log_sink *sink);

void lm_log(lm_log_level level, const char *format, ...) __attribute__((format(printf, 2, 3)));

#endif
