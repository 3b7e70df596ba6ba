#include "base/clock.h"
#include "server/command/command.h"
#include "server/log.h"
#include "server/service.h"
#include "tiles/export/export.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

/* Each cell is wanted once, so a larger cache would only fill up. */
#define DEFAULT_MEMORY ((size_t)256 << 20)

static volatile sig_atomic_t caught_signal;

static void note_signal(int number)
{
    caught_signal = number;
}

/* The first signal lets the export remove its temporary files; a second ends the process. */
static void catch_signals(void)
{
    const struct sigaction note = {.sa_handler = note_signal,
                                   .sa_flags = SA_RESETHAND | SA_RESTART};
    static const int endings[] = {SIGINT, SIGTERM, SIGHUP, SIGPIPE};
    for (size_t i = 0; i < LM_COUNT(endings); i++) {
        if (signal(endings[i], SIG_IGN) != SIG_IGN) {
            sigaction(endings[i], &note, NULL);
        }
    }
    signal(SIGXFSZ, SIG_IGN);
}

typedef struct {
    double start, last_report;
    int percent; /* as last shown; -1 before that */
    bool on_terminal;
} progress;

static void show(progress *shown, int percent, double now)
{
    fprintf(stderr, shown->on_terminal ? "\rdecoded %d%% in %.0f s" : "decoded %d%% in %.0f s\n",
            percent, now - shown->start);
    fflush(stderr);
    shown->percent = percent;
    shown->last_report = now;
}

static bool report_progress(void *context, double share)
{
    progress *shown = context;
    const int percent = (int)(share * 100);
    if (percent != shown->percent) {
        const double now = lm_now();
        if (now - shown->last_report >= 1 || (percent == 100 && shown->percent >= 0)) {
            show(shown, percent, now);
        }
    }
    return !caught_signal;
}

static int write_output(const lm_service *service, const lm_settings *settings)
{
    const double now = lm_now();
    progress shown = {now, now, -1, isatty(STDERR_FILENO)};
    const lm_export_job job = {
        .source = settings->path,
        .target = settings->output,
        .level = settings->level,
        .x = settings->region.x,
        .y = settings->region.y,
        .width = settings->region.width,
        .height = settings->region.height,
        .progress = report_progress,
        .context = &shown,
    };
    catch_signals();
    lm_error error;
    const bool ok = lm_export(service->engine, service->image, &job, &error);
    if (shown.on_terminal && shown.percent >= 0) {
        fputc('\n', stderr);
    }
    if (!ok) {
        lm_log(LM_LOG_ERROR, "%s to %s: %s", settings->path, settings->output, error.message);
    }
    if (!ok && caught_signal) {
        raise(caught_signal);
    }
    return ok ? EXIT_SUCCESS : EXIT_FAILURE;
}

static int run(const lm_settings *given)
{
    lm_error error;
    if (!lm_export_check_target(given->output, &error)) {
        lm_report_failure(given->output, &error);
        return LM_EXIT_USAGE;
    }
    lm_settings settings = *given;
    settings.read_ahead = false;
    if (!settings.memory) {
        settings.memory = LM_MIN(lm_default_memory(), DEFAULT_MEMORY);
    }
    lm_service service = {.whole_images = true};
    const int status = lm_service_open_file(&service, &settings, &error) &&
                               lm_service_start_engine(&service, &settings, &error)
                           ? write_output(&service, &settings)
                           : lm_report_failure(settings.path, &error);
    lm_service_close(&service);
    return status;
}

const lm_command lm_decode_command = {
    "decode",     "FILE OUT", "Write stored pixels as .png, .tif, .npy or .pgx", 2, 2,
    LM_IN_DECODE, run,
};
