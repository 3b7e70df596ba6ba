#include "tools/island.h"

#include "tools/noise.h"

static const spectrum deep_sea = {{0.012F, 0.045F, 0.095F, 0.005F}};
static const spectrum shallows = {{0.035F, 0.165F, 0.175F, 0.008F}};
static const spectrum surf = {{0.27F, 0.29F, 0.29F, 0.2F}};
static const spectrum sand = {{0.26F, 0.235F, 0.18F, 0.31F}};
static const spectrum grass = {{0.085F, 0.135F, 0.055F, 0.42F}};
static const spectrum forest = {{0.03F, 0.075F, 0.035F, 0.33F}};
static const spectrum heath = {{0.125F, 0.12F, 0.07F, 0.25F}};
static const spectrum lava = {{0.125F, 0.1F, 0.09F, 0.13F}};
static const spectrum road = {{0.19F, 0.185F, 0.175F, 0.2F}};
static const spectrum roof = {{0.25F, 0.14F, 0.1F, 0.27F}};
static const spectrum crops[] = {
    {{0.06F, 0.13F, 0.05F, 0.52F}},   {{0.105F, 0.155F, 0.06F, 0.45F}},
    {{0.21F, 0.19F, 0.105F, 0.34F}},  {{0.16F, 0.12F, 0.08F, 0.21F}},
    {{0.05F, 0.105F, 0.05F, 0.47F}},  {{0.14F, 0.165F, 0.075F, 0.39F}},
    {{0.235F, 0.205F, 0.14F, 0.32F}}, {{0.075F, 0.125F, 0.06F, 0.41F}},
};

static const point summit = {1020, 820};
static const point hill = {1800, 1010};

static spectrum cover(spectrum ground, spectrum top, float share)
{
    for (size_t i = 0; i < ISLAND_BANDS; i++) {
        ground.bands[i] = mix(ground.bands[i], top.bands[i], share);
    }
    return ground;
}

static spectrum light(spectrum ground, float brightness)
{
    return cover((spectrum){0}, ground, brightness);
}

static float distance(point a, point b)
{
    return sqrtf((a.x - b.x) * (a.x - b.x) + (a.y - b.y) * (a.y - b.y));
}

/* The sea's level is 0, and the rim of the crater about 1. */
static float height_at(point at)
{
    const point bent = warp(at, 330, 85, 1);
    const float from_summit = distance(bent, summit);
    const float from_hill = distance(bent, hill);
    const float cones = 1.3F * expf(-from_summit / 370) + 0.62F * expf(-from_hill / 330) -
                        0.42F * ramp(120, 45, from_summit) - 0.27F;
    float ridges = 0;
    for (uint32_t octave = 0; octave < 6; octave++) {
        const float size = 170 / powf(2.1F, (float)octave);
        ridges += size * (0.33F - fabsf(noise(octave % 2 ? at : bent, size, 2 + octave)));
    }
    return cones + ridges * mix(0.00016F, 0.0006F, ramp(0.05F, 0.5F, cones));
}

static spectrum paint_sea(point at, float depth)
{
    const float banks = 0.012F * noise(at, 45, 10) + 0.005F * noise(at, 11, 11);
    const spectrum water = cover(deep_sea, shallows, expf(-fabsf(depth + banks) * 34));
    const float swell = 0.04F * noise((point){at.x + at.y, (at.x - at.y) / 5}, 4, 12);
    return cover(light(water, 1 + swell + 0.05F * noise(at, 260, 13)), surf,
                 ramp(0.003F, 0, depth) * ramp(-0.5F, 0.7F, noise(at, 7, 14)));
}

/* Each estate lays out its fields in a direction of its own. Some estates are villages. */
static spectrum paint_farms(point at, float height)
{
    const site estate = nearest_site(warp(at, 90, 9, 20), 115, 0.7F, 21);
    const float angle = chance(estate.dice, 2) * TURN;
    const point along = {estate.offset.x * cosf(angle) + estate.offset.y * sinf(angle),
                         estate.offset.y * cosf(angle) - estate.offset.x * sinf(angle)};
    const float strip = along.y / 13;
    const float plot = along.x / 24 + chance(roll(0, round_down(strip), estate.dice), 0);
    const uint32_t dice = roll(round_down(plot), round_down(strip), estate.dice);
    spectrum ground = light(crops[dice % LM_COUNT(crops)], mix(0.88F, 1.1F, chance(dice, 1)));
    const float hedge = fminf(13 * fabsf(strip - rintf(strip)), 24 * fabsf(plot - rintf(plot)));
    ground = cover(ground, forest, 0.6F * ramp(1.3F, 0.2F, hedge));
    const float to_road = estate.next_distance - estate.distance;
    const float town = noise(at, 130, 22) - height * 4 - to_road / 160;
    if (town > 0.15F + 0.3F * noise(at, 6, 23)) {
        const uint32_t house = roll(round_down(along.x / 2), round_down(along.y / 2), 24);
        const spectrum kinds[] = {roof, road, surf, grass, roof, road, forest};
        ground = cover(road, kinds[house % LM_COUNT(kinds)], 0.8F);
    }
    return cover(ground, road, 0.8F * ramp(2.4F, 0.6F, to_road));
}

static spectrum paint_land(point at, float height)
{
    const float zone = height + 0.06F * noise(at, 95, 30) + 0.025F * noise(at, 17, 31);
    const float grain = noise(at, 2.3F, 32);
    spectrum ground = zone < 0.2F ? paint_farms(at, height) : grass;
    ground = cover(ground, grass, ramp(0.17F, 0.2F, zone));
    ground = cover(ground, light(forest, 1 + 0.3F * grain), ramp(0.19F, 0.22F, zone));
    ground = cover(ground, heath, ramp(0.38F, 0.5F, zone));
    ground = cover(ground, lava, ramp(0.5F, 0.66F, zone));
    ground = cover(ground, sand, ramp(0.005F, 0.002F, height));
    return light(ground, 1 + 0.06F * grain);
}

/* The sun stands in the north-west, as on a map: from the south, hills look like pits. */
void island_paint_row(uint32_t y, spectrum row[ISLAND_WIDTH])
{
    for (uint32_t x = 0; x < ISLAND_WIDTH; x++) {
        const point at = {(float)x, (float)y};
        const float height = height_at(at);
        if (height < 0) {
            row[x] = paint_sea(at, -height);
            continue;
        }
        const float slope = height - height_at((point){at.x - 1, at.y - 1});
        const float lake =
            ramp(52, 48, distance(warp(at, 330, 85, 1), summit) + 9 * noise(at, 25, 40));
        row[x] = cover(light(paint_land(at, height), 1 + 0.55F * tanhf(130 * slope)),
                       cover(deep_sea, shallows, 0.35F), lake);
    }
}
