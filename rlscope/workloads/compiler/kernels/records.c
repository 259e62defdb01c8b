/* Strings, structures, pointers and a switch, in the style of Dhrystone: accounts in a chained hash table. */
#include <stdio.h>

#define BUCKETS 8
#define ORDERS 150

static volatile unsigned seed = 53; /* so that no pass can compute the answer */

static struct account {
    char name[4];
    unsigned balance;
    struct account *next;
} accounts[ORDERS], *buckets[BUCKETS];
static int opened;

static int same(const char *a, const char *b)
{
    while (*a && *a == *b)
        a++, b++;
    return *a == *b;
}

static struct account *find_or_open(const char *name)
{
    unsigned hash = 0;
    for (const char *letter = name; *letter; letter++)
        hash = hash * 33 + *letter;
    struct account **link = &buckets[hash % BUCKETS];
    while (*link && !same((*link)->name, name))
        link = &(*link)->next;
    if (!*link) {
        *link = &accounts[opened++];
        for (int i = 0; name[i]; i++)
            (*link)->name[i] = name[i];
    }
    return *link;
}

int main(void)
{
    unsigned noise = seed, checksum = 0;
    for (int order = 0; order < ORDERS; order++) {
        char name[4] = "";
        noise = noise * 1664525 + 1013904223;
        for (int i = 0; i < 3; i++)
            name[i] = 'a' + (noise >> (26 + 2 * i) & 3);
        struct account *account = find_or_open(name);
        switch (noise >> 20 & 3) {
        case 0: account->balance += noise >> 8 & 255; break;
        case 1: account->balance /= 2; break;
        case 2: account->balance += account->balance / 16; break;
        default: checksum = checksum * 31 + account->balance;
        }
    }
    printf("%d %u\n", opened, checksum);
    return 0;
}
