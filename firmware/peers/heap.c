/* The peers allocate, and the boards have no heap. */
#include <stddef.h>

void *sbrk(ptrdiff_t size);

void *sbrk(ptrdiff_t size) {
    static _Alignas(16) char heap[65536];
    static ptrdiff_t used;
    if (size > (ptrdiff_t)sizeof heap - used) {
        return (void *)-1;
    }
    used += size;
    return heap + used - size;
}
