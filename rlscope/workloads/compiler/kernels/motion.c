/* Video motion estimation, as in MPEG-2: a full search for each block's best match in the previous frame. */
#include <stdio.h>

#define SIDE 24
#define BLOCK 8
#define REACH 2

static volatile unsigned seed = 41; /* so that no pass can compute the answer */
static unsigned char previous[SIDE][SIDE], current[SIDE][SIDE];

static int distance(int top, int left, int down, int right, int enough)
{
    int sum = 0;
    for (int y = top; y < top + BLOCK && sum < enough; y++)
        for (int x = left; x < left + BLOCK; x++) {
            int difference = current[y][x] - previous[y + down][x + right];
            sum += difference < 0 ? -difference : difference;
        }
    return sum;
}

static unsigned best_match(int top, int left)
{
    int least = 1 << 16, vector = 0;
    for (int down = -REACH; down <= REACH; down++)
        for (int right = -REACH; right <= REACH; right++) {
            int sum = distance(top, left, down, right, least);
            if (sum < least) {
                least = sum;
                vector = (down + REACH) * 16 + right + REACH;
            }
        }
    return least << 8 | vector;
}

int main(void)
{
    unsigned noise = seed, checksum = 0;
    for (int y = 1; y < SIDE; y++)
        for (int x = 1; x < SIDE; x++) {
            noise = noise * 1664525 + 1013904223;
            previous[y][x] = noise >> 25;
            current[y - 1][x - 1] = previous[y][x] + (noise >> 12 & 7);
        }
    for (int top = 4; top + BLOCK < SIDE; top += BLOCK)
        for (int left = 4; left + BLOCK < SIDE; left += BLOCK)
            checksum = checksum * 31 + best_match(top, left);
    printf("%u\n", checksum);
    return 0;
}
