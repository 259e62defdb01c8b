/* A block cipher: AES-128 of the example in FIPS 197, appendix C.1. The S-box is computed first. */
#include <stdio.h>

typedef unsigned char byte;

static volatile byte seed = 0x11; /* so that no pass can compute the answer */
static byte box[256], powers[255], key[16], state[16];

static byte twice(byte x) { return x << 1 ^ (x >> 7) * 0x1b; }

static void make_box(void)
{
    byte x = 1;
    for (int i = 0; i < 255; i++, x ^= twice(x))
        powers[i] = x;
    box[0] = 0x63;
    for (int i = 0; i < 255; i++) {
        unsigned inverse = powers[i ? 255 - i : 0], mixed = 0;
        for (int shift = 0; shift < 5; shift++)
            mixed ^= inverse << shift;
        box[powers[i]] = mixed ^ mixed >> 8 ^ 0x63;
    }
}

static void next_key(byte constant)
{
    for (int i = 0; i < 4; i++)
        key[i] ^= box[key[12 + ((i + 1) & 3)]];
    key[0] ^= constant;
    for (int i = 4; i < 16; i++)
        key[i] ^= key[i - 4];
}

static void encrypt_round(int mixes)
{
    byte shifted[16];
    for (int i = 0; i < 16; i++)
        shifted[i] = box[state[5 * i & 15]];
    for (int column = 0; column < 16; column += 4) {
        const byte *from = shifted + column;
        byte all = from[0] ^ from[1] ^ from[2] ^ from[3];
        for (int row = 0; row < 4; row++) {
            byte mixed = mixes ? all ^ twice(from[row] ^ from[(row + 1) & 3]) : 0;
            state[column + row] = from[row] ^ mixed ^ key[column + row];
        }
    }
}

int main(void)
{
    make_box();
    for (int i = 0; i < 16; i++) {
        key[i] = i;
        state[i] = i * seed ^ key[i];
    }
    byte constant = 1;
    for (int round = 1; round <= 10; round++, constant = twice(constant)) {
        next_key(constant);
        encrypt_round(round < 10);
    }
    for (int i = 0; i < 16; i++)
        printf("%02x", state[i]);
    return 0;
}
