/* Linear prediction of a speech frame in fixed point, as in GSM: autocorrelation, then Schur's recursion. */
#include <stdio.h>

#define FRAME 160
#define ORDER 8

static volatile unsigned seed = 37; /* so that no pass can compute the answer */
static short frame[FRAME], reflection[ORDER];
static int correlation[ORDER + 1];

static short saturate(int value) { return value > 32767 ? 32767 : value < -32768 ? -32768 : value; }

static short add_product(short sum, short a, short b) { return saturate(sum + ((a * b + 16384) >> 15)); }

static void correlate(void)
{
    for (int lag = 0; lag <= ORDER; lag++)
        for (int i = lag; i < FRAME; i++)
            correlation[lag] += frame[i] * frame[i - lag];
}

static void reflect(void)
{
    short forward[ORDER + 1], backward[ORDER + 1];
    int shift = 0;
    while (correlation[0] >> shift > 32767)
        shift++;
    for (int i = 0; i <= ORDER; i++)
        forward[i] = backward[i] = correlation[i] >> shift;
    for (int stage = 0; stage < ORDER && backward[0] > 0; stage++) {
        short k = reflection[stage] = saturate(-forward[1] * 32768 / backward[0]);
        for (int i = 0; i < ORDER - stage; i++) {
            forward[i] = add_product(forward[i + 1], k, backward[i]);
            backward[i] = add_product(backward[i], k, forward[i + 1]);
        }
    }
}

int main(void)
{
    unsigned noise = seed, checksum = 0;
    int level = 0;
    for (int i = 0; i < FRAME; i++) {
        noise = noise * 1664525 + 1013904223;
        frame[i] = level = level * 3 / 4 + (int)(noise >> 22) - 512;
    }
    correlate();
    reflect();
    for (int i = 0; i < ORDER; i++)
        checksum = checksum * 31 + reflection[i];
    printf("%u\n", checksum);
    return 0;
}
