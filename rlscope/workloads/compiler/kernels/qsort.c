/* A sort: recursive quicksort of 256 numbers. */
#include <stdio.h>

#define COUNT 256

static volatile unsigned seed = 67; /* so that no pass can compute the answer */
static int numbers[COUNT];

static void swap(int *a, int *b)
{
    int kept = *a;
    *a = *b;
    *b = kept;
}

static int partition(int first, int last)
{
    int boundary = first;
    for (int i = first; i < last; i++)
        if (numbers[i] < numbers[last])
            swap(&numbers[i], &numbers[boundary++]);
    swap(&numbers[boundary], &numbers[last]);
    return boundary;
}

static void sort(int first, int last)
{
    if (first < last) {
        int pivot = partition(first, last);
        sort(first, pivot - 1);
        sort(pivot + 1, last);
    }
}

int main(void)
{
    unsigned noise = seed, checksum = 0;
    for (int i = 0; i < COUNT; i++) {
        noise = noise * 1664525 + 1013904223;
        numbers[i] = noise >> 16;
    }
    sort(0, COUNT - 1);
    for (int i = 0; i < COUNT; i++)
        checksum = checksum * 31 + numbers[i];
    printf("%u\n", checksum);
    return 0;
}
