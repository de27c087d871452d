/* Reads the conformance files, whose formats all put one named value on a line. */
#ifndef KNOWN_ANSWERS_H
#define KNOWN_ANSWERS_H

#include "testing.h"

typedef struct answers {
    tare_slice rest;
    tare_slice section; /* The last line in square brackets. */
    size_t count, cases;
    struct {
        tare_slice name, value;
        bool fresh;
    } fields[48];
} answers;

static inline answers answers_open(const char *name) {
    char path[512];
    test_need_vectors();
    snprintf(path, sizeof path, "%s/%s", TEST_VECTORS, name);
    return (answers){.rest = test_file(path)};
}

static inline size_t answers_index(const answers *file, tare_slice name) {
    size_t i = 0;
    while (i < file->count && !tare_slice_equal(file->fields[i].name, name)) {
        i++;
    }
    return i;
}

/* Whether the current case set the field. Fields keep their values until they are set again. */
static inline bool answers_has(const answers *file, const char *name) {
    size_t i = answers_index(file, tare_text(name));
    return i < file->count && file->fields[i].fresh;
}

/* Returns whether the line ends a case. */
static inline bool answers_read_line(answers *file) {
    tare_slice line = tare_slice_trim(tare_slice_split(&file->rest, '\n'));
    if (!line.size || line.data[0] == '}') {
        return true;
    }
    if (line.data[0] == '[') {
        file->section = line;
    } else if (line.data[0] != '#') {
        bool json = line.data[0] == '"';
        uint8_t separator = tare_slice_find(line, ':') < tare_slice_find(line, '=') ? ':' : '=';
        tare_slice name = tare_slice_trim(tare_slice_split(&line, separator));
        tare_slice value = tare_slice_trim(line);
        if (json) {
            name = tare_slice_of(name.data + 1, name.size - 2);
            value = tare_slice_after(value, value.size && value.data[0] == '"');
            value = tare_slice_first(value, tare_slice_find(value, '"'));
            value = tare_slice_first(value, tare_slice_find(value, ','));
        }
        size_t i = answers_index(file, name);
        assert_true(i < COUNT(file->fields));
        file->count += i == file->count;
        file->fields[i].name = name;
        file->fields[i].value = value;
        file->fields[i].fresh = true;
    }
    return false;
}

/* Moves to the next case that sets the field `mark`. A file with no such case fails the test. */
static inline bool answers_next(answers *file, const char *mark) {
    while (file->rest.size) {
        for (size_t i = 0; i < file->count; i++) {
            file->fields[i].fresh = false;
        }
        while (!answers_read_line(file)) {
        }
        if (answers_has(file, mark)) {
            file->cases++;
            return true;
        }
    }
    assert_true(file->cases > 0);
    return false;
}

static inline tare_slice answers_text(const answers *file, const char *name) {
    size_t i = answers_index(file, tare_text(name));
    assert_true(i < file->count);
    return file->fields[i].value;
}

static inline bool answers_is(const answers *file, const char *name, const char *start) {
    return tare_slice_starts_with(answers_text(file, name), tare_text(start));
}

static inline size_t answers_number(const answers *file, const char *name) {
    return strtoul((const char *)answers_text(file, name).data, NULL, 10);
}

/* Hex, or text in quotes. */
static inline tare_slice answers_decode(tare_slice text) {
    if (text.size && text.data[0] == '"') {
        return tare_slice_of(text.data + 1, text.size - 2);
    }
    char *hex = calloc(1, text.size + 2);
    snprintf(hex, text.size + 2, "0%.*s", (int)text.size, text.size ? (const char *)text.data : "");
    tare_slice bytes = test_hex(hex + (text.size % 2 == 0));
    free(hex);
    return bytes;
}

static inline tare_slice answers_bytes(const answers *file, const char *name) {
    return answers_decode(answers_text(file, name));
}

/* Empty unless the current case set it. */
static inline tare_slice answers_optional(const answers *file, const char *name) {
    return answers_has(file, name) ? answers_bytes(file, name) : TARE_TEXT("");
}

static inline void assert_begins(const uint8_t *actual, tare_slice expected) {
    assert_slice(tare_slice_of(actual, expected.size), expected);
}

#endif
