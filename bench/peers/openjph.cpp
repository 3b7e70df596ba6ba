// OpenJPH as a peer, for 8-bit images. It keeps its codestream's memory from tile to tile.
#include "bench/peers/harness.h"

#include <algorithm>
#include <openjph/ojph_codestream.h>
#include <openjph/ojph_file.h>
#include <openjph/ojph_mem.h>
#include <openjph/ojph_params.h>
#include <openjph/ojph_version.h>
#include <string>
#include <vector>

struct lm_peer {
    ojph::codestream codestream;
    std::vector<uint8_t> pixels;
};

static void pack_row(uint8_t *__restrict row, const ojph::si32 *__restrict samples, size_t count)
{
    for (size_t x = 0; x < count; x++) {
        row[x] = static_cast<uint8_t>(std::min(std::max(samples[x], 0), 255));
    }
}

const char *lm_peer_start(void)
{
    static const std::string version = std::to_string(OPENJPH_VERSION_MAJOR) + "." +
                                       std::to_string(OPENJPH_VERSION_MINOR) + "." +
                                       std::to_string(OPENJPH_VERSION_PATCH);
    return version.c_str();
}

lm_peer *lm_peer_create(unsigned)
{
    return new lm_peer;
}

void lm_peer_destroy(lm_peer *peer)
{
    delete peer;
}

void lm_peer_decode(lm_peer *peer, lm_peer_bytes codestream)
{
    ojph::mem_infile file;
    file.open(codestream.data, codestream.size);
    peer->codestream.restart();
    peer->codestream.read_headers(&file);
    const ojph::param_siz siz = peer->codestream.access_siz();
    const size_t width = siz.get_recon_width(0), height = siz.get_recon_height(0);
    const size_t components = siz.get_num_components();
    peer->pixels.resize(width * height * components);
    peer->codestream.set_planar(false);
    peer->codestream.create();
    for (size_t line = 0; line < height * components; line++) {
        ojph::ui32 component = 0;
        const ojph::si32 *samples = peer->codestream.pull(component)->i32;
        pack_row(&peer->pixels[(component * height + line / components) * width], samples, width);
    }
    peer->codestream.close();
}

lm_peer_bytes lm_peer_finish(lm_peer *peer)
{
    return {peer->pixels.data(), peer->pixels.size()};
}
