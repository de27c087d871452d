/* Circular lists through a tare_link inside each member. A link that is in no list, like an empty
 * list, points at itself. */
#ifndef TARE_CORE_LIST_H
#define TARE_CORE_LIST_H

#include <tare/task.h>

static inline void tare_list_init(tare_link *link) {
    link->next = link;
    link->previous = link;
}

static inline bool tare_list_empty(const tare_link *list) {
    return list->next == list;
}

static inline bool tare_list_linked(const tare_link *link) {
    return link->next != link;
}

/* Harmless on a link that is in no list. */
static inline void tare_list_remove(tare_link *link) {
    link->previous->next = link->next;
    link->next->previous = link->previous;
    tare_list_init(link);
}

/* Puts a link that is in no list before `list`: at the tail, when that is a list's head. */
static inline void tare_list_append(tare_link *list, tare_link *link) {
    link->next = list;
    link->previous = list->previous;
    list->previous->next = link;
    list->previous = link;
}

#endif
