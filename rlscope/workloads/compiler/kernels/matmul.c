/* The product of two integer matrices of 20 by 20. */
#include <stdio.h>

#define SIDE 20

static volatile unsigned seed = 79; /* so that no pass can compute the answer */
static int left[SIDE][SIDE], right[SIDE][SIDE], product[SIDE][SIDE];

static void fill(int matrix[SIDE][SIDE], unsigned noise)
{
    for (int row = 0; row < SIDE; row++)
        for (int column = 0; column < SIDE; column++) {
            noise = noise * 1664525 + 1013904223;
            matrix[row][column] = noise >> 24;
        }
}

static void multiply(void)
{
    for (int row = 0; row < SIDE; row++)
        for (int column = 0; column < SIDE; column++)
            for (int i = 0; i < SIDE; i++)
                product[row][column] += left[row][i] * right[i][column];
}

int main(void)
{
    unsigned checksum = 0;
    fill(left, seed);
    fill(right, seed + 1);
    multiply();
    for (int row = 0; row < SIDE; row++)
        for (int column = 0; column < SIDE; column++)
            checksum = checksum * 31 + product[row][column];
    printf("%u\n", checksum);
    return 0;
}
