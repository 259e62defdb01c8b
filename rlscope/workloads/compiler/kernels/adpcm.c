/* A speech codec: 4-bit adaptive differential PCM, encoded and decoded again. */
#include <stdio.h>

#define SAMPLES 200

static volatile unsigned seed = 11; /* so that no pass can compute the answer */
static const int step_change[8] = {230, 230, 230, 230, 307, 409, 512, 614};
static short speech[SAMPLES];
static unsigned char codes[SAMPLES];

struct state {
    int predicted, step;
};

static int clamp(int value, int lowest, int highest)
{
    return value < lowest ? lowest : value > highest ? highest : value;
}

static int decode(struct state *state, int code)
{
    int change = (state->step * (2 * (code & 7) + 1)) >> 3;
    state->predicted = clamp(state->predicted + (code & 8 ? -change : change), -32768, 32767);
    state->step = clamp((state->step * step_change[code & 7]) >> 8, 16, 24576);
    return state->predicted;
}

static int encode(struct state *state, int sample)
{
    int error = sample - state->predicted, step = state->step, code = 0;
    if (error < 0) {
        code = 8;
        error = -error;
    }
    for (int bit = 4; bit; bit >>= 1, step >>= 1)
        if (error >= step) {
            code |= bit;
            error -= step;
        }
    decode(state, code);
    return code;
}

int main(void)
{
    unsigned noise = seed, checksum = 0;
    int height = 0, slope = 1500;
    for (int i = 0; i < SAMPLES; i++) {
        noise = noise * 1664525 + 1013904223;
        slope -= height / 32;
        height += slope;
        speech[i] = height + (int)(noise >> 24);
    }
    struct state encoder = {0, 16}, decoder = {0, 16};
    for (int i = 0; i < SAMPLES; i++)
        codes[i] = encode(&encoder, speech[i]);
    for (int i = 0; i < SAMPLES; i++)
        checksum = checksum * 31 + decode(&decoder, codes[i]);
    printf("%u\n", checksum);
    return 0;
}
