/* Finds the stages of a plain PyTorch loop on the main thread, outside every operation.
 *
 * What a forward pass was for is only known afterwards, so its time is held in two pending operations:
 *
 *   env.step | IDLE ... first tensor, ACTING ... | env.step   IDLE was Other, ACTING was Inference
 *   env.step | IDLE ... first tensor, ACTING ... | backward   both were Backpropagation
 *
 * After a backward pass the update goes on (optimiser, target network) through each backend call,
 * until one prepares an input or runs a network. A network that then runs on no new input, as for replay
 * priorities, was still the update if another runs on a new input before the step. */
#include "core.h"

uint16_t resting_operation;
static bool updating;
static enum { NO_TAIL, AFTER_BACKWARD, RAN_ON_OLD_INPUT, THEN_NEW_INPUT } tail;

void loop_reset(void)
{
    resting_operation = OPERATION_STARTUP;
    updating = false;
    tail = NO_TAIL;
}

void loop_leave_startup(void)
{
    if (resting_operation != OPERATION_STARTUP)
        return;
    resting_operation = tracer.adapters ? OPERATION_PENDING_IDLE : OPERATION_NONE;
    if (this_thread != &main_thread && !main_thread.depth) /* it may be waiting for this thread throughout */
        main_thread.operation = OPERATION_NONE;
}

static void settle(uint16_t idle, uint16_t acting)
{
    sites_settle(OPERATION_PENDING_IDLE, idle);
    sites_settle(OPERATION_PENDING_ACTING, acting);
    if (resting_operation == OPERATION_PENDING_ACTING)
        resting_operation = OPERATION_PENDING_IDLE;
}

/* Stamps the start of a call that the main thread makes outside every operation. */
Site *loop_enter(uint8_t cue, uint8_t layer)
{
    if (cue == CUE_BACKWARD)
        loop_leave_startup();
    bool is_idle = resting_operation == OPERATION_PENDING_IDLE;
    if (!is_idle && resting_operation != OPERATION_PENDING_ACTING)
        return ledger_stamp(&main_thread, false);

    bool continues_update = cue == CUE_IN_PLACE || (cue == CUE_NONE && is_idle && layer == LAYER_BACKEND);
    if (cue == CUE_BACKWARD || (updating && continues_update)) {
        updating = true;
        tail = AFTER_BACKWARD;
        main_thread.operation = OPERATION_TRAIN;
        Site *site = ledger_stamp(&main_thread, false);
        settle(OPERATION_TRAIN, OPERATION_TRAIN);
        return site;
    }
    if (cue == CUE_INPUT) {
        tail = tail >= RAN_ON_OLD_INPUT ? THEN_NEW_INPUT : NO_TAIL;
    } else if (cue == CUE_FORWARD && tail == AFTER_BACKWARD) {
        tail = RAN_ON_OLD_INPUT;
    } else if ((cue == CUE_MODULE || cue == CUE_FORWARD) && tail == THEN_NEW_INPUT) {
        tail = NO_TAIL;
        main_thread.operation = OPERATION_TRAIN;
        ledger_stamp(&main_thread, false);
        settle(OPERATION_TRAIN, OPERATION_TRAIN);
    }
    if (cue == CUE_INPUT || cue == CUE_MODULE || cue == CUE_FORWARD)
        main_thread.operation = resting_operation = OPERATION_PENDING_ACTING;
    if (cue == CUE_FORWARD)
        updating = false;
    return ledger_stamp(&main_thread, false);
}

/* A thread has opened, and stamped, its outermost operation. */
void loop_operation_opened(uint16_t operation, enum Origin origin)
{
    uint8_t stage = operation_stages[operation];
    if (origin != ORIGIN_INFERRED || stage == STAGE_INFERENCE || stage == STAGE_BACKPROPAGATION)
        loop_leave_startup();
    if (operation == OPERATION_STARTUP && this_thread == &main_thread && !mapped->header.counters[ACTIVITY_TRAINING].backward_passes
        && !tally.has_trained) {
        /* An optimiser is being built, so the steps so far only probed the environment. */
        settle(OPERATION_STARTUP, OPERATION_STARTUP);
        resting_operation = OPERATION_STARTUP;
    }
    if (stage == STAGE_OTHER || this_thread != &main_thread)
        return;
    updating = false;
    tail = NO_TAIL;
    if (operation_marks[operation] == MARK_STEP && resting_operation == OPERATION_PENDING_ACTING)
        live_counters()->inference_calls += !tally.has_acted;
    bool was_acting = stage == STAGE_SIMULATION || origin == ORIGIN_INFERRED;
    settle(OPERATION_NONE, was_acting ? OPERATION_INFERENCE : OPERATION_NONE);
}

/* No later event will tell what the pending time was for: a phase or the process ends. */
void loop_release(void)
{
    if (resting_operation != OPERATION_PENDING_IDLE && resting_operation != OPERATION_PENDING_ACTING)
        return;
    if (!main_thread.depth)
        main_thread.operation = OPERATION_NONE;
    ledger_stamp(&main_thread, false);
    settle(OPERATION_NONE, OPERATION_NONE);
    updating = false;
}

void loop_set_resting_operation(uint16_t operation)
{
    loop_release();
    resting_operation = operation;
    if (!main_thread.depth)
        main_thread.operation = operation;
    ledger_stamp(&main_thread, false);
}
