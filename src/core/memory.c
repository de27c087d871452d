#include <tare/memory.h>

void *tare_memory_take(tare_memory *memory, size_t total) {
    if (total > memory->size - memory->used) {
        memory->needed = total > SIZE_MAX - memory->used ? SIZE_MAX : memory->used + total;
        return NULL;
    }
    uint8_t *start = memory->data + memory->used;
    memory->used += total;
    return start + (0 - (uintptr_t)start) % TARE_ALIGNMENT;
}
