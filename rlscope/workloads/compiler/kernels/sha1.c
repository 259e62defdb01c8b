/* A hash: SHA-1 of 247 bytes, where byte i is 7i modulo 256. */
#include <stdio.h>

#define LENGTH 247
#define PADDED 256

static volatile unsigned seed = 7; /* so that no pass can compute the answer */
static unsigned char message[PADDED];
static unsigned digest[5] = {0x67452301, 0xefcdab89, 0x98badcfe, 0x10325476, 0xc3d2e1f0};

static unsigned rotate(unsigned word, int bits) { return word << bits | word >> (32 - bits); }

static unsigned mix(int round, unsigned b, unsigned c, unsigned d)
{
    if (round < 20)
        return ((b & c) | (~b & d)) + 0x5a827999;
    if (round < 40)
        return (b ^ c ^ d) + 0x6ed9eba1;
    if (round < 60)
        return ((b & c) | (b & d) | (c & d)) + 0x8f1bbcdc;
    return (b ^ c ^ d) + 0xca62c1d6;
}

static void absorb(const unsigned char *block)
{
    unsigned words[80], a = digest[0], b = digest[1], c = digest[2], d = digest[3], e = digest[4];
    for (int i = 0; i < 16; i++) {
        words[i] = 0;
        for (int part = 0; part < 4; part++)
            words[i] = words[i] << 8 | block[4 * i + part];
    }
    for (int i = 16; i < 80; i++)
        words[i] = rotate(words[i - 3] ^ words[i - 8] ^ words[i - 14] ^ words[i - 16], 1);
    for (int round = 0; round < 80; round++) {
        unsigned next = rotate(a, 5) + mix(round, b, c, d) + e + words[round];
        e = d, d = c, c = rotate(b, 30), b = a, a = next;
    }
    digest[0] += a, digest[1] += b, digest[2] += c, digest[3] += d, digest[4] += e;
}

int main(void)
{
    unsigned stride = seed;
    for (int i = 0; i < LENGTH; i++)
        message[i] = i * stride;
    message[LENGTH] = 0x80;
    message[PADDED - 2] = LENGTH * 8 >> 8;
    message[PADDED - 1] = LENGTH * 8 & 255;
    for (int offset = 0; offset < PADDED; offset += 64)
        absorb(message + offset);
    for (int i = 0; i < 5; i++)
        printf("%08x", digest[i]);
    return 0;
}
