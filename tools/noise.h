/* Seeded noise and scattered points, from which the samples are painted. */
#ifndef LM_TOOLS_NOISE_H
#define LM_TOOLS_NOISE_H

#include "base/portable.h"

#include <math.h>

#define TURN 6.2831853F

typedef struct {
    float x, y;
} point;

/* The nearest of a set of scattered points. */
typedef struct {
    point offset; /* from it */
    float distance, next_distance;
    uint32_t dice; /* random bits of its own */
} site;

static inline uint32_t roll(int32_t x, int32_t y, uint32_t seed)
{
    uint32_t bits = (uint32_t)x * 0x9E3779B1U + (uint32_t)y * 0x85EBCA77U + seed * 0xC2B2AE3DU;
    bits = (bits ^ bits >> 15) * 0x2C1B3C6DU;
    bits = (bits ^ bits >> 12) * 0x297A2D39U;
    return bits ^ bits >> 15;
}

/* One of the four bytes of the dice, from 0 to 1. */
static inline float chance(uint32_t dice, uint32_t byte)
{
    return (float)(dice >> 8 * byte & 0xFF) * (1.0F / 255);
}

static inline int32_t round_down(float value)
{
    return (int32_t)value - (value < (float)(int32_t)value);
}

static inline float mix(float from, float to, float share)
{
    return from + (to - from) * share;
}

static inline float ease(float share)
{
    return share * share * (3 - 2 * share);
}

static inline float blend(const uint32_t corners[4], uint32_t byte, float across, float down)
{
    const float top = mix(chance(corners[0], byte), chance(corners[1], byte), across);
    const float bottom = mix(chance(corners[2], byte), chance(corners[3], byte), across);
    return 2 * mix(top, bottom, down) - 1;
}

/* Rises smoothly from 0 at `zero` to 1 at `one`, which may be the smaller. */
static inline float ramp(float zero, float one, float value)
{
    return ease(LM_MIN(LM_MAX((value - zero) / (one - zero), 0.0F), 1.0F));
}

/* Two independent smooth noises from -1 to 1, with features of about `size`. */
static inline point noise_pair(point at, float size, uint32_t seed)
{
    /* Turned a little, or the lattice shows. */
    const float cosine = 0.8F / size;
    const float sine = 0.6F / size;
    const point scaled = {cosine * at.x + sine * at.y, cosine * at.y - sine * at.x};
    const int32_t x = round_down(scaled.x);
    const int32_t y = round_down(scaled.y);
    const float across = ease(scaled.x - (float)x);
    const float down = ease(scaled.y - (float)y);
    const uint32_t corners[4] = {roll(x, y, seed), roll(x + 1, y, seed), roll(x, y + 1, seed),
                                 roll(x + 1, y + 1, seed)};
    return (point){blend(corners, 0, across, down), blend(corners, 1, across, down)};
}

static inline float noise(point at, float size, uint32_t seed)
{
    return noise_pair(at, size, seed).x;
}

static inline point warp(point at, float size, float strength, uint32_t seed)
{
    const point shift = noise_pair(at, size, seed);
    return (point){at.x + strength * shift.x, at.y + strength * shift.y};
}

/* The points lie on a brick pattern, each moved by up to `jitter` of the spacing. */
static inline site nearest_site(point at, float spacing, float jitter, uint32_t seed)
{
    site best = {.distance = INFINITY, .next_distance = INFINITY};
    const point scaled = {at.x / spacing, at.y / spacing};
    for (int32_t i = 0; i < 4; i++) {
        const int32_t y = round_down(scaled.y) + i / 2;
        const float shift = y & 1 ? 0.5F : 0;
        const int32_t x = round_down(scaled.x - shift) + i % 2;
        const uint32_t dice = roll(x, y, seed);
        const point offset = {(scaled.x - shift - (float)x + jitter * (chance(dice, 0) - 0.5F)) *
                                  spacing,
                              (scaled.y - (float)y + jitter * (chance(dice, 1) - 0.5F)) * spacing};
        const float squared = offset.x * offset.x + offset.y * offset.y;
        if (squared < best.distance) {
            best = (site){offset, squared, best.distance, dice};
        } else {
            best.next_distance = LM_MIN(best.next_distance, squared);
        }
    }
    return (site){best.offset, sqrtf(best.distance), sqrtf(best.next_distance), best.dice};
}

#endif
