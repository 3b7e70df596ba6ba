#include "tests/fuzz/target.h"

#include "base/portable.h"

/* An apostrophe stands for a quotation mark. */
static const char *const SEEDS[] = {
    "\xEF\xBB\xBF{'path': 'a', 'listen': '[::1]:80', 'public': true, 'backend': 'cpu',"
    "'memory': '1,5 GiB', 'gpu_memory': 4096, 'gpu': '0', 'threads': 2, 'read_ahead': null}",
    "{'tokens': [{'name': 'a', 'token': '0123456789abcdef', 'folders': ['./a/', 'b/c', '/']},"
    "{'name': 'b', 'token': 'fedcba9876543210', 'metrics': true}],"
    "'link_secret': '0123456789abcdef0123456789abcdef'}",
    "{'public_url': 'HTTPS://a.invalid/b/', 'proxy_header': 'X-Real-IP', 'tls_key': 'k.pem',"
    "'allowed_hosts': ['a.invalid:1'], 'cors_origins': ['http://a.invalid/', '*']}",
    "{'reveal': ['label', 'text'], 'base_map': 'https://{s}.a.invalid/{z}/{x}/{y}.png',"
    "'base_map_attribution': 'a', 'colour_overrides': {'a': 'rgb', 'a/b.svs': 'ycbcr'}}",
    "{'overrides': {'a/': {'crs': 'EPSG:4326', 'nodata': 'nan', 'ignore_alpha': true}},"
    "'stacks': {'s/t': ['a.tif', {'file': './b.tif', 'name': 'b', 'scale': 2, 'offset': 1}]}}",
    "1.5 GiB",
    "15 minutes",
    "1, 2, 3, 4",
    "[::1]:8080",
    "label, macro",
    "https://a.invalid:1/{z}/{x}/{y}",
    "0::/a/b\n4:cpu,memory:/c\n",
};

const char test_fuzz_name[] = "settings";
const uint32_t test_seed_count = LM_COUNT(SEEDS);

uint8_t *test_make_seed(uint32_t number, size_t *size)
{
    char *text = strdup(SEEDS[number]);
    for (char *at = text; (at = strchr(at, '\''));) {
        *at = '"';
    }
    *size = strlen(text);
    return (uint8_t *)text;
}
