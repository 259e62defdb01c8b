/* The check on the workload: tracing is switched on and off for short blocks, which drift hits alike.
 *
 * A block runs from one operation's start to the next. Blocks that start at the same operation form
 * pairs, one traced and one not, in random order so that no rhythm of the workload favours either. */
#include "core.h"

enum { BUFFERED_BLOCKS = 1024, MOST_BLOCKS = 1 << 20 };
enum Turn { TURN_FREE, TURN_TRACED, TURN_UNTRACED };

static CheckBlock blocks[BUFFERED_BLOCKS], open_block;
static uint32_t buffered, recorded;
static uint64_t open_since, random_state;
static uint8_t turns[MAX_OPERATIONS];

void check_reset(void)
{
    buffered = recorded = 0;
    open_since = 0;
    random_state = read_ticks();
    memset(turns, TURN_FREE, sizeof turns);
}

void check_flush(void)
{
    if (buffered)
        store_append(RECORD_CHECK_BLOCKS, NULL, 0, blocks, buffered * sizeof *blocks);
    buffered = 0;
}

static bool take_turn(uint16_t operation)
{
    enum Turn turn = turns[operation];
    random_state = random_state * 6364136223846793005u + 1442695040888963407u;
    bool traced = turn == TURN_FREE ? random_state >> 63 : turn == TURN_TRACED;
    turns[operation] = turn != TURN_FREE ? TURN_FREE : traced ? TURN_UNTRACED : TURN_TRACED;
    return traced;
}

void check_next_block(uint16_t operation)
{
    if (open_since && open_block.phase == tracer.phase) {
        open_block.ticks = read_ticks() - open_since;
        blocks[buffered++] = open_block;
        recorded++;
        if (buffered == BUFFERED_BLOCKS)
            check_flush();
    } else {
        memset(turns, TURN_FREE, sizeof turns); /* a pair does not span phases */
    }
    tracer.checking = recorded < MOST_BLOCKS;
    open_block = (CheckBlock){0, tracer.phase, operation, tracer.checking && take_turn(operation)};
    tracer.timing = tracer.recording && open_block.traced;
    open_since = read_ticks();
}
