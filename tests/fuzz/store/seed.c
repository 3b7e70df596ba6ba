#include "tests/fuzz/target.h"

#include "base/portable.h"

static const char *const SEEDS[] = {
    ("<?xml version=\"1.0\" encoding=\"UTF-8\"?><ListBucketResult xmlns=\"a\"><Prefix>p/</Prefix>"
     "<IsTruncated>true</IsTruncated><NextContinuationToken>1/=</NextContinuationToken>"
     "<Contents><Key>p/a+%C3%A9%2B.svs</Key><ETag>&quot;1&quot;</ETag><Size>5</Size>"
     "<Owner><ID>1</ID></Owner></Contents><CommonPrefixes><Prefix>p/b/</Prefix></CommonPrefixes>"
     "<EncodingType>url</EncodingType></ListBucketResult>"),
    "<!DOCTYPE a [<!ENTITY b \"c\">]><ListBucketResult>&b;</ListBucketResult>",
    "<Error><Code>NoSuchKey</Code><Key>a</Key></Error>",
    "bytes 32768-65535/9223372036854775807",
    "s3://bucket/a prefix/\xC3\xA9.svs",
    "https://[::1]:9000/a%20b/c.tif",
    "http://127.0.0.1:1/a/../b",
};

const char test_fuzz_name[] = "store";
const uint32_t test_seed_count = LM_COUNT(SEEDS);

uint8_t *test_make_seed(uint32_t number, size_t *size)
{
    *size = strlen(SEEDS[number]);
    return (uint8_t *)strdup(SEEDS[number]);
}
