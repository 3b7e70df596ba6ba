#include "tests/fuzz/target.h"

#include "base/portable.h"

/* P is POST and H is HEAD; T adds the token and L the link. */
#define HOST "\nlocalhost:80\n"
#define BODY HOST "\n\n\n\n"

static const char *const SEEDS[] = {
    "T\ntiles/a/x.tif/0/0/0.png?size=64&icc=raw&bidx=3,2,1&rescale=0,200" HOST,
    "T\ntiles/a%2Fm.tif/2/2/1.webp?size=64&bidx=1&colormap_name=viridis&nodata=0" HOST,
    "T\ntiles/a/m.tif/2/2/1?size=64&expression=(b1-b2)/(b1%2Bb2)&resampling=cubic&plane=0" HOST,
    "T\ntiles/a/m.tif/tile.json?format=jpg&quality=50&grid=pixel" HOST,
    "T\nwmts/a/m.tif/WMTSCapabilities.xml?service=WMTS&version=1.0.0" HOST,
    "T\npoint/a/m.tif/10.5,20" HOST,
    "L\ndzi/a/x.tif.dzi" HOST,
    "L\ndzi/a/x.tif_files/6/0_0.jpeg?version=0" HOST,
    "L\niiif/3/a%2Fx.tif/info.json" HOST "\n\n\napplication/ld+json",
    "L\niiif/3/a/x.tif/pct:10,10,50.5,50/!40,40/!90/gray.png" HOST,
    "LH\niiif/3/a/x.tif/0,0,64,64/^pct:50/0/default.jpg" HOST "\n\nW/\"0\"\n",
    "L\nassociated/a/x.tif/thumbnail.jpg?size=32" HOST,
    "L\nimages?q=X" HOST,
    "T\nregion/a/m.tif?level=0&x=-5&y=5&width=20&height=30&format=tif" HOST,
    "T\nregion/a/x.tif?mpp=0.5&format=npy" HOST,
    "TP\npatches/a/x.tif" BODY
    "{\"level\": 0, \"width\": 8, \"height\": 8, \"origins\": [[-1, 2]]}",
    "T\nimages?limit=1&after=a/m.tif" HOST,
    "T\nimages/a/b/x.tif" HOST,
    "T\nimages/a/%2e%2e/b/x.tif" HOST,
    "T\nsession" HOST,
    "T\nmetrics" HOST,
    "\nimages/a/m.tif" HOST "lamella_token=token-of-the-fuzzer\n1.2.3.4, 2001:db8::1\n",
    "\nsigned/622f782e746966.4294967295.00112233445566778899aabbccddeeff/images/b/x.tif" HOST,
    "\n" HOST,
};

const char test_fuzz_name[] = "request";
const uint32_t test_seed_count = LM_COUNT(SEEDS);

uint8_t *test_make_seed(uint32_t number, size_t *size)
{
    *size = strlen(SEEDS[number]);
    return (uint8_t *)strdup(SEEDS[number]);
}
