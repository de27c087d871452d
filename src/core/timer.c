/* Timers are a pairing heap. `before` is the parent of a first child and the left sibling of any
 * other; it is NULL for the root and for a timer that is not set. */
#include "scheduler.h"

/* Joins two heaps, either of which may be empty. */
static tare_timer *meld(tare_timer *a, tare_timer *b) {
    if (!a || !b) {
        return a ? a : b;
    }
    tare_timer *root = b->deadline < a->deadline ? b : a;
    tare_timer *other = root == a ? b : a;
    other->sibling = root->child;
    if (other->sibling) {
        other->sibling->before = other;
    }
    other->before = root;
    root->child = other;
    return root;
}

static tare_timer *pop_sibling(tare_timer **list) {
    tare_timer *first = *list;
    if (first) {
        *list = first->sibling;
        first->sibling = NULL;
        first->before = NULL;
    }
    return first;
}

/* Pairs the children from the left, then joins the pairs from the right. */
static tare_timer *meld_children(tare_timer *parent) {
    tare_timer *pairs = NULL;
    while (parent->child) {
        tare_timer *first = pop_sibling(&parent->child);
        tare_timer *pair = meld(first, pop_sibling(&parent->child));
        pair->sibling = pairs;
        pairs = pair;
    }
    tare_timer *root = NULL;
    while (pairs) {
        root = meld(root, pop_sibling(&pairs));
    }
    return root;
}

static void unset(tare_scheduler *scheduler, tare_timer *timer) {
    if (scheduler->timers == timer) {
        scheduler->timers = meld_children(timer);
    } else if (timer->before) {
        tare_timer *before = timer->before;
        *(before->child == timer ? &before->child : &before->sibling) = timer->sibling;
        if (timer->sibling) {
            timer->sibling->before = before;
        }
        timer->sibling = NULL;
        timer->before = NULL;
        scheduler->timers = meld(scheduler->timers, meld_children(timer));
    }
}

void tare_timer_init(tare_timer *timer, tare_task *task) {
    *timer = (tare_timer){.deadline = TARE_NEVER, .task = task};
}

void tare_timer_set(tare_timer *timer, tare_time deadline) {
    tare_scheduler *scheduler = timer->task->scheduler;
    unset(scheduler, timer);
    timer->deadline = deadline;
    if (deadline != TARE_NEVER) {
        scheduler->timers = meld(scheduler->timers, timer);
    }
}

void tare_timers_fire(tare_scheduler *scheduler) {
    while (scheduler->timers && scheduler->timers->deadline <= scheduler->now) {
        tare_timer *timer = scheduler->timers;
        unset(scheduler, timer);
        tare_task_wake(timer->task);
    }
}
