#include "tools/tissue.h"

#include "tools/noise.h"

/* How much of each stain lies at a point, as optical density. */
typedef struct {
    float haematoxylin, eosin, blood;
} stain;

static stain mix_stains(stain from, stain to, float share)
{
    return (stain){mix(from.haematoxylin, to.haematoxylin, share), mix(from.eosin, to.eosin, share),
                   mix(from.blood, to.blood, share)};
}

static stain chromatin(point at, float density, uint32_t seed)
{
    return (stain){density * (1 + 0.3F * noise(at, 2.2F, seed)), 0.35F, 0};
}

/* Scatters nuclei over `ground`. They are round at a `stretch` of 0, and spindles near 1. */
static stain add_nuclei(stain ground, point at, float spacing, float crowding, float stretch,
                        uint32_t seed)
{
    const site cell = nearest_site(at, spacing, 0.6F, seed);
    if (cell.distance > 14 || chance(cell.dice, 2) > crowding) {
        return ground;
    }
    const uint32_t dice = roll((int32_t)cell.dice, 0, seed);
    const float angle = chance(dice, 0) * TURN;
    const float along = cell.offset.x * cosf(angle) + cell.offset.y * sinf(angle);
    const float across = cell.offset.y * cosf(angle) - cell.offset.x * sinf(angle);
    const float length = 1 + stretch * chance(dice, 1);
    const float radius = mix(4.4F, 6.6F, chance(dice, 2));
    const float distance = hypotf(along / length, across * length);
    return mix_stains(ground, chromatin(at, mix(0.95F, 1.7F, chance(dice, 3)), seed),
                      ramp(radius + 0.9F, radius - 0.9F, distance));
}

static stain fibres(point at, float density, uint32_t seed)
{
    const point flow = warp(warp(at, 420, 130, seed), 38, 9, seed + 2);
    const float strands = noise((point){flow.x / 9, flow.y}, 4.5F, seed + 4) +
                          0.7F * noise((point){flow.x / 7, flow.y}, 17, seed + 5);
    const float amount = density * ramp(-1.15F, 0.6F, strands);
    return (stain){0.03F + 0.13F * amount, 0.08F + amount, 0};
}

/* The wall of a crypt, in cross-section: tall cells with a nucleus at the foot and often a drop of
 * mucus. `depth` runs from 0 at the outside to 1 in the middle. */
static stain epithelium(point at, const site *crypt, float radius, float depth, uint32_t seed)
{
    const int32_t cells = (int32_t)(radius * 0.44F);
    const float around = (atan2f(crypt->offset.y, crypt->offset.x) / TURN + 0.5F) * (float)cells;
    const float side = around - (float)(int32_t)around - 0.5F;
    const uint32_t dice = roll((int32_t)around % cells, 0, crypt->dice);
    stain wall = {0.3F, 0.5F + 0.1F * noise(at, 3, seed) + 0.15F * ramp(0.3F, 0.5F, fabsf(side)),
                  0};

    const float goblets = around / (float)cells * (float)(int32_t)(radius * 0.17F);
    const uint32_t goblet = roll((int32_t)goblets, 1, crypt->dice);
    const float drop = hypotf((goblets - (float)(int32_t)goblets - 0.5F) * 2.1F,
                              (depth - mix(0.42F, 0.56F, chance(goblet, 1))) / 0.19F);
    const stain mucus = {0.1F + 0.05F * noise(at, 4, seed + 1), 0.07F, 0};
    wall = mix_stains(wall, mucus, chance(goblet, 0) < 0.72F ? ramp(1.05F, 0.8F, drop) : 0);

    const float nucleus = hypotf(side * 2.3F, (depth * radius - mix(12, 19, chance(dice, 0))) /
                                                  mix(8, 12, chance(dice, 1)));
    wall = mix_stains(wall, chromatin(at, mix(0.9F, 1.4F, chance(dice, 2)), seed),
                      ramp(1.1F, 0.85F, nucleus));
    const float lumen = mix(0.7F, 0.86F, chance(crypt->dice, 3));
    return mix_stains(wall, (stain){0.02F, 0.02F, 0}, ramp(lumen - 0.02F, lumen + 0.02F, depth));
}

/* Crypts shrink away as `room` falls from 1 to 0. */
static stain mucosa(point at, float room, uint32_t seed)
{
    const point bent = warp(warp(at, 330, 62, seed), 70, 9, seed + 2);
    const site crypt = nearest_site(bent, 205, 0.26F, seed + 4);
    const float radius = mix(68, 90, chance(crypt.dice, 2));
    const float gap = (crypt.next_distance - crypt.distance) / 2 - 5;
    const float inside = LM_MIN(radius - crypt.distance, gap) - (1 - room) * radius;
    const stain wall =
        inside > -1 ? epithelium(at, &crypt, radius, inside / radius, seed + 5) : (stain){0, 0, 0};
    if (inside > 1) {
        return wall;
    }
    const stain ground = {0.16F, 0.42F + 0.26F * noise(at, 5, seed + 7), 0};
    return mix_stains(add_nuclei(ground, at, 17, 0.7F, 0.45F, seed + 8), wall, ramp(-1, 1, inside));
}

static stain add_vessels(stain ground, point at, uint32_t seed)
{
    const site vessel = nearest_site(warp(at, 90, 16, seed), 430, 0.6F, seed + 2);
    const float radius = mix(14, 70, chance(vessel.dice, 2) * chance(vessel.dice, 3));
    if (vessel.distance > 1.6F * radius + 2) {
        return ground;
    }
    const float rings = noise((point){vessel.distance, at.x / 9}, 3, seed + 3);
    const stain wall =
        add_nuclei((stain){0.17F, 0.9F + 0.2F * rings, 0}, at, 21, 0.5F, 1, seed + 4);
    const site cell = nearest_site(at, 13, 0.5F, seed + 5);
    const float blood = ramp(6.8F, 5.2F, cell.distance) * mix(0.6F, 1, ramp(0, 4, cell.distance));
    const stain lumen = {0.02F, 0.05F, chance(cell.dice, 2) < 0.8F ? blood : 0};
    return mix_stains(ground,
                      mix_stains(wall, lumen, ramp(radius + 1, radius - 1, vessel.distance)),
                      ramp(1.6F * radius + 2, 1.6F * radius - 2, vessel.distance));
}

static stain muscle(point at, uint32_t seed)
{
    const stain strands = fibres(at, 0.55F, seed);
    const stain dense = {strands.haematoxylin + 0.06F, strands.eosin + 0.42F, 0};
    return add_nuclei(dense, at, 27, 0.5F, 1.2F, seed + 6);
}

static stain submucosa(point at, float fat, uint32_t seed)
{
    stain tissue = add_nuclei(fibres(at, 0.62F, seed), at, 34, 0.3F, 1, seed + 6);
    if (fat > 0) {
        const site cell = nearest_site(warp(at, 80, 13, seed + 7), 105, 0.45F, seed + 9);
        const float inside = LM_MIN((cell.next_distance - cell.distance) / 2 - 1.5F,
                                    LM_MIN(fat, 1) * 72 - cell.distance);
        tissue = mix_stains(tissue, (stain){0.01F, 0.015F, 0}, ramp(-1, 1, inside));
    }
    return add_vessels(tissue, at, seed + 10);
}

/* How far a point lies inside the section, in heights of the slide; negative on the glass. */
static float depth_in_section(point at, const tissue_settings *slide)
{
    const point place = {at.x / (float)slide->width - 0.5F, at.y / (float)slide->height - 0.5F};
    const point bent =
        warp(warp(place, 0.3F, 0.055F, slide->seed), 0.085F, 0.016F, slide->seed + 2);
    return 0.435F - sqrtf(bent.x * bent.x + bent.y * bent.y) + 0.0015F * noise(at, 45, slide->seed);
}

/* From the outside in: mucosa with follicles, a band of muscle, then loose tissue and fat. */
static stain section(point at, float depth, const tissue_settings *slide)
{
    const uint32_t seed = slide->seed * 101;
    const point place = {at.x / (float)slide->height, at.y / (float)slide->height};
    const float border = 0.17F + 0.05F * noise(place, 0.22F, seed + 10);
    const float band = ramp(0.07F, 0.03F, fabsf(depth - border + 0.02F));
    const float follicle = band > 0 ? band * ramp(0.5F, 0.72F, noise(place, 0.15F, seed + 11)) : 0;
    stain tissue;
    if (depth < border) {
        const float room = ramp(-0.004F, 0.012F, LM_MIN(depth, border - depth));
        tissue = mucosa(at, room * ramp(0.5F, 0, follicle), seed + 20);
    } else {
        const float fat = 3 * noise(place, 0.17F, seed + 12) + 22 * (depth - border - 0.14F);
        const float loose = ramp(0.02F, 0.028F, depth - border + 0.004F * noise(at, 60, seed));
        tissue = submucosa(at, fat, seed + 50);
        tissue = loose < 1 ? mix_stains(muscle(at, seed + 40), tissue, loose) : tissue;
    }
    if (follicle > 0) {
        tissue = mix_stains(tissue, (stain){0.4F, 0.36F, 0}, ramp(0.2F, 0.7F, follicle));
        tissue = add_nuclei(tissue, at, 12, follicle, 0.1F, seed + 70);
    }
    return tissue;
}

void tissue_paint(const void *context, uint32_t level, uint32_t x, uint32_t y, uint8_t rgb[3])
{
    static const float glass[3] = {244, 242, 245};
    static const stain absorption[3] = {
        {0.80F, 0.09F, 0.12F}, {1.02F, 0.80F, 1.55F}, {0.36F, 0.29F, 1.15F}};
    (void)level;
    const point at = {(float)x, (float)y};
    const float depth = depth_in_section(at, context);
    stain found = {0, 0, 0};
    if (depth > 0) {
        found = mix_stains(found, section(at, depth, context), ramp(0, 0.0005F, depth));
    }
    /* Stains absorb by the Beer-Lambert law. */
    for (size_t band = 0; band < 3; band++) {
        const float density = found.haematoxylin * absorption[band].haematoxylin +
                              found.eosin * absorption[band].eosin +
                              found.blood * absorption[band].blood;
        rgb[band] = (uint8_t)(density > 0 ? glass[band] * expf(-density) : glass[band]);
    }
}
