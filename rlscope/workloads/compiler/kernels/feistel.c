/* A Feistel cipher with key-dependent tables, in the style of Blowfish, in CBC mode. It protects nothing. */
#include <stdio.h>

#define ROUNDS 16
#define WORDS 64

static volatile unsigned seed = 23; /* so that no pass can compute the answer */
static unsigned subkeys[ROUNDS], boxes[4][16], message[WORDS];

static void fill(unsigned *words, int count, unsigned *state)
{
    for (int i = 0; i < count; i++) {
        *state ^= *state << 13;
        *state ^= *state >> 17;
        *state ^= *state << 5;
        words[i] = *state;
    }
}

static unsigned scramble(unsigned half)
{
    unsigned upper = boxes[0][half >> 28] + boxes[1][half >> 16 & 15];
    return (upper ^ boxes[2][half >> 8 & 15]) + boxes[3][half & 15];
}

static void encrypt(unsigned *left, unsigned *right)
{
    for (int round = 0; round < ROUNDS; round++) {
        unsigned keyed = *left ^ subkeys[round];
        *left = *right ^ scramble(keyed);
        *right = keyed;
    }
}

int main(void)
{
    unsigned state = seed, left = 0, right = 0;
    fill(subkeys, ROUNDS, &state);
    for (int box = 0; box < 4; box++)
        fill(boxes[box], 16, &state);
    fill(message, WORDS, &state);
    for (int i = 0; i < ROUNDS; i += 2) {
        encrypt(&left, &right);
        subkeys[i] = left;
        subkeys[i + 1] = right;
    }
    for (int i = 0; i < WORDS; i += 2) {
        left ^= message[i];
        right ^= message[i + 1];
        encrypt(&left, &right);
    }
    printf("%08x%08x\n", left, right);
    return 0;
}
