/* Writes a generated Aperio-like slide, for a first try of the server and for tests. */
#include "tools/tissue.h"

#include <ctype.h>
#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    EXIT_USAGE = 2,
    MAX_FAULTS = 256,
};

static const char usage[] =
    "Usage: make-sample OUT.svs [options]\n"
    "Writes a generated JPEG 2000 slide that looks like stained tissue.\n"
    "\n"
    "  --size WxH                 pixels at level 0 (4608x3072)\n"
    "  --tile N                   tile size, a multiple of 16 (256)\n"
    "  --compression 33003|33005  4:2:2 YCbCr, or RGB (33005)\n"
    "  --lossless                 the reversible wavelet, with nothing cut off\n"
    "  --levels A,B,...|none      factors of the reduced levels (4,16)\n"
    "  --missing LEVEL,COL,ROW    leave that tile out; may be repeated\n"
    "  --damaged LEVEL,COL,ROW    fill that tile with garbage; may be repeated\n"
    "  --seed N                   another picture (1)\n"
    "  --pattern                  a test pattern instead of tissue\n"
    "  --bigtiff, --big-endian    the kind of TIFF\n"
    "  --description TEXT         the first ImageDescription\n";

static const struct option long_options[] = {
    {"size", required_argument, NULL, 's'},
    {"tile", required_argument, NULL, 't'},
    {"compression", required_argument, NULL, 'c'},
    {"lossless", no_argument, NULL, 'l'},
    {"levels", required_argument, NULL, 'v'},
    {"missing", required_argument, NULL, 'm'},
    {"damaged", required_argument, NULL, 'd'},
    {"seed", required_argument, NULL, 'r'},
    {"pattern", no_argument, NULL, 'p'},
    {"bigtiff", no_argument, NULL, 'b'},
    {"big-endian", no_argument, NULL, 'e'},
    {"description", required_argument, NULL, 'i'},
    {"help", no_argument, NULL, 'h'},
    {NULL, 0, NULL, 0},
};

typedef struct {
    slide_options slide;
    tissue_settings tissue;
    slide_fault faults[MAX_FAULTS];
} request;

/* Up to `most` numbers with a comma or an x between them. Returns how many, or 0 for bad text. */
static size_t parse_numbers(const char *text, uint32_t *numbers, size_t most)
{
    for (size_t count = 0; count < most && isdigit((unsigned char)*text);) {
        char *end;
        const unsigned long long number = strtoull(text, &end, 10);
        numbers[count++] = (uint32_t)number;
        if (number > UINT32_MAX || (*end && !strchr(",xX", *end))) {
            return 0;
        }
        if (!*end) {
            return count;
        }
        text = end + 1;
    }
    return 0;
}

static bool parse_size(const char *text, slide_options *slide)
{
    uint32_t size[2] = {0};
    const bool ok = parse_numbers(text, size, 2) == 2;
    slide->width = size[0];
    slide->height = size[1];
    return ok;
}

static bool parse_levels(const char *text, slide_options *slide)
{
    memset(slide->factors, 0, sizeof slide->factors);
    const size_t count = parse_numbers(text, slide->factors, SLIDE_MAX_FACTORS);
    for (size_t i = 0; i < count; i++) {
        if (slide->factors[i] <= (i ? slide->factors[i - 1] : 1)) {
            return false;
        }
    }
    return count > 0 || strcmp(text, "none") == 0;
}

static bool parse_fault(const char *text, slide_fault_kind kind, request *wanted)
{
    uint32_t place[3];
    if (wanted->slide.fault_count == MAX_FAULTS || parse_numbers(text, place, 3) != 3) {
        return false;
    }
    wanted->faults[wanted->slide.fault_count++] = (slide_fault){kind, place[0], place[1], place[2]};
    return true;
}

static bool apply_option(int option, const char *value, request *wanted)
{
    slide_options *slide = &wanted->slide;
    switch (option) {
    case 's':
        return parse_size(value, slide);
    case 't':
        return parse_numbers(value, &slide->tile_size, 1);
    case 'c':
        return parse_numbers(value, &slide->compression, 1) &&
               (slide->compression == SLIDE_YCBCR || slide->compression == SLIDE_RGB);
    case 'v':
        return parse_levels(value, slide);
    case 'm':
    case 'd':
        return parse_fault(value, option == 'm' ? SLIDE_MISSING : SLIDE_GARBAGE, wanted);
    case 'r':
        return parse_numbers(value, &wanted->tissue.seed, 1);
    case 'p':
        slide->paint = slide_pattern;
        slide->context = &wanted->tissue.seed;
        break;
    case 'i':
        slide->description = value;
        break;
    default:
        slide->lossless |= option == 'l';
        slide->bigtiff |= option == 'b';
        slide->big_endian |= option == 'e';
    }
    return true;
}

/* Exits where there is nothing to write. */
static const char *parse_arguments(int argc, char **argv, request *wanted)
{
    int index = 0;
    for (int option; (option = getopt_long(argc, argv, "h", long_options, &index)) != -1;) {
        if (option == 'h' || option == '?') {
            fputs(usage, option == 'h' ? stdout : stderr);
            exit(option == 'h' ? EXIT_SUCCESS : EXIT_USAGE);
        }
        if (!apply_option(option, optarg, wanted)) {
            fprintf(stderr, "make-sample: bad value for --%s: %s\n", long_options[index].name,
                    optarg);
            exit(EXIT_USAGE);
        }
    }
    if (optind != argc - 1) {
        fputs(usage, stderr);
        exit(EXIT_USAGE);
    }
    return argv[optind];
}

int main(int argc, char **argv)
{
    request wanted = {.slide = {.width = 4608,
                                .height = 3072,
                                .ratio = 14,
                                .factors = {4, 16},
                                .thumbnail = true,
                                .label = true,
                                .faults = wanted.faults,
                                .paint = tissue_paint,
                                .context = &wanted.tissue,
                                .threads = (uint32_t)sysconf(_SC_NPROCESSORS_ONLN)},
                      .tissue.seed = 1};
    const char *path = parse_arguments(argc, argv, &wanted);
    wanted.tissue.width = wanted.slide.width;
    wanted.tissue.height = wanted.slide.height;
    lm_error error;
    if (!slide_write(path, &wanted.slide, &error)) {
        fprintf(stderr, "make-sample: %s: %s\n", path, error.message);
        return error.code == LM_ERROR_ARGUMENT ? EXIT_USAGE : EXIT_FAILURE;
    }
    return EXIT_SUCCESS;
}
