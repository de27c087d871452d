#ifndef TARE_CORE_USAGE_H
#define TARE_CORE_USAGE_H

#include <tare/pool.h>

static inline void tare_usage_add(tare_usage *usage) {
    if (++usage->used > usage->peak) {
        usage->peak = usage->used;
    }
}

#endif
