/* The reader beside SQLite itself, on storage that waits and reads short, with a small budget. */
/* Links: sqlite3 */
#include "testing.h"

#include "core/compiler.h"
#include "core/scheduler.h"
#include <sqlite3.h>
#include <tare/sqlite.h>

static struct {
    tare_files files;
    tare_scheduler scheduler;
    tare_task task;
    uint8_t *bytes;
    size_t size, bytes_read, waits;
    uint64_t seed, version, pending_offset;
    bool slow, pending;
    int open_files;
    tare_memory memory;
    tare_sqlite *reader;
    sqlite3 *peer;
} world;

static tare_status open_slowly(tare_file *file, tare_slice path) {
    if (file->handle++ == 0) {
        world.open_files++;
        tare_task_wake(file->task);
        return TARE_AGAIN;
    }
    file->size = world.size;
    file->version = world.version;
    return tare_slice_equal(path, TARE_TEXT("db")) ? TARE_OK : TARE_ERROR_NOT_FOUND;
}

static tare_status read_slowly(tare_file *file, uint64_t offset, tare_span buffer, size_t *size) {
    assert_true(!world.pending || offset == world.pending_offset);
    world.pending = world.slow && !world.pending;
    world.pending_offset = offset;
    if (world.pending) {
        tare_task_wake(file->task);
        return TARE_AGAIN;
    }
    if (offset >= world.size) {
        return TARE_END;
    }
    *size = world.slow ? 1 + test_random(&world.seed) % 700 : buffer.size;
    *size = tare_min(tare_min(*size, buffer.size), world.size - (size_t)offset);
    memcpy(buffer.data, world.bytes + offset, *size);
    world.bytes_read += *size;
    return TARE_OK;
}

static void close_slowly(tare_file *file) {
    (void)file;
    world.open_files--;
}

static void idle(tare_task *task) {
    (void)task;
}

/* Every TARE_AGAIN must come with a wake. */
static bool waits(tare_status status) {
    if (status == TARE_AGAIN) {
        assert_int_equal(tare_scheduler_deadline(&world.scheduler), 0);
        tare_scheduler_run(&world.scheduler, 0, 600);
        world.waits++;
    }
    return status == TARE_AGAIN;
}

static tare_status last;
#define AWAIT(call) \
    do {            \
    } while (waits(last = (call)))

static void execute(const char *sql) {
    char *message = NULL;
    if (sqlite3_exec(world.peer, sql, NULL, NULL, &message) != SQLITE_OK) {
        fail_msg("%s: %s", sql, message);
    }
}

static void finish(void) {
    if (world.reader) {
        tare_sqlite_close(world.reader);
    }
    assert_int_equal(world.open_files, 0);
    sqlite3_close(world.peer);
    sqlite3_free(world.bytes);
    free(world.memory.data);
    memset(&world, 0, sizeof world);
}

static void create(int page_size, const char *encoding, int reserved) {
    char sql[100];
    finish();
    assert_int_equal(sqlite3_open(":memory:", &world.peer), SQLITE_OK);
    snprintf(sql, sizeof sql, "pragma page_size=%d; pragma encoding='%s'", page_size, encoding);
    execute(sql);
    sqlite3_file_control(world.peer, "main", SQLITE_FCNTL_RESERVE_BYTES, &reserved);
}

static void snapshot(void) {
    sqlite3_int64 size;
    world.bytes = sqlite3_serialize(world.peer, "main", &size, 0);
    world.size = (size_t)size;
}

static tare_status open_reader(const tare_sqlite_config *config, bool slow) {
    static const tare_files_operations operations = {
        .open = open_slowly, .read = read_slowly, .close = close_slowly};
    if (world.reader) {
        tare_sqlite_close(world.reader);
    }
    free(world.memory.data);
    world.memory = (tare_memory){malloc(tare_sqlite_size(config)), tare_sqlite_size(config), 0, 0};
    world.files.operations = &operations;
    world.slow = slow;
    world.pending = false;
    tare_scheduler_init(&world.scheduler, 0);
    tare_task_init(&world.task, &world.scheduler, idle);
    assert_ok(tare_sqlite_start(config, &world.memory, &world.reader));
    AWAIT(tare_sqlite_open(world.reader, &world.files, TARE_TEXT("db"), &world.task));
    return last;
}

static void same_bytes(const tare_sqlite_value *value, size_t column, tare_slice expected) {
    if (!value->is_long) {
        assert_slice(value->as.bytes, expected);
        return;
    }
    do {
        uint8_t piece[300];
        tare_writer output = tare_writer_of(piece, 8 + test_random(&world.seed) % 292);
        AWAIT(tare_sqlite_read(world.reader, column, &output));
        assert_slice(tare_written(&output), tare_slice_first(expected, output.size));
        expected = tare_slice_after(expected, output.size);
    } while (last == TARE_OK);
    assert_status(last, TARE_END);
    assert_int_equal(expected.size, 0);
}

static void same_row(sqlite3_stmt *query, const tare_sqlite_row *row) {
    static const uint8_t types[] = {[SQLITE_INTEGER] = TARE_SQLITE_INTEGER,
                                    [SQLITE_FLOAT] = TARE_SQLITE_REAL,
                                    [SQLITE_TEXT] = TARE_SQLITE_TEXT,
                                    [SQLITE_BLOB] = TARE_SQLITE_BLOB,
                                    [SQLITE_NULL] = TARE_SQLITE_NULL};
    int count = sqlite3_column_count(query);
    bool backwards = test_random(&world.seed) % 2;
    for (int step = 0; step < count; step++) {
        int i = backwards ? count - 1 - step : step;
        const tare_sqlite_value *value = &row->values[i];
        if (value->type != types[sqlite3_column_type(query, i)]) {
            fail_msg("column %s has type %d", sqlite3_column_name(query, i), value->type);
        }
        if (value->type == TARE_SQLITE_INTEGER) {
            assert_int_equal(value->as.integer, sqlite3_column_int64(query, i));
        } else if (value->type == TARE_SQLITE_REAL) {
            assert_true(value->as.real == sqlite3_column_double(query, i));
        } else if (value->type != TARE_SQLITE_NULL) {
            const void *data = value->type == TARE_SQLITE_TEXT ? sqlite3_column_text(query, i)
                                                               : sqlite3_column_blob(query, i);
            same_bytes(value, (size_t)i,
                       tare_slice_of(data, (size_t)sqlite3_column_bytes(query, i)));
        }
    }
}

static size_t same_table(const char *name) {
    char *sql = sqlite3_mprintf("select * from \"%w\" not indexed", name);
    sqlite3_stmt *query;
    tare_sqlite_table table;
    tare_sqlite_row row;
    size_t rows = 0;
    assert_int_equal(sqlite3_prepare_v2(world.peer, sql, -1, &query, NULL), SQLITE_OK);
    AWAIT(tare_sqlite_select(world.reader, tare_text(name), &table));
    assert_ok(last);
    assert_int_equal(table.count, sqlite3_column_count(query));
    for (size_t i = 0; i < table.count; i++) {
        assert_text(table.columns[i].name, sqlite3_column_name(query, (int)i));
    }
    for (; sqlite3_step(query) == SQLITE_ROW; rows++) {
        AWAIT(tare_sqlite_next(world.reader, &row));
        assert_ok(last);
        same_row(query, &row);
    }
    AWAIT(tare_sqlite_next(world.reader, &row));
    assert_status(last, TARE_END);
    sqlite3_finalize(query);
    sqlite3_free(sql);
    return rows;
}

static void bind_random(sqlite3_stmt *insert, int index, uint64_t *seed, size_t longest) {
    static const char *const characters[] = {"a", "\"", "\xc3\xa9", "\xe2\x82\xac",
                                             "\xf0\x9f\x98\x80"};
    static uint8_t bytes[3 * 65536 + 8];
    uint64_t bits = test_random(seed);
    size_t size = test_random(seed) % (bits % 11 ? 30 : longest);
    tare_writer text = tare_writer_of(bytes, sizeof bytes);
    switch (test_random(seed) % 6) {
    case 0:
        sqlite3_bind_null(insert, index);
        break;
    case 1:
    case 2:
        sqlite3_bind_int64(insert, index, (int64_t)bits >> test_random(seed) % 64);
        break;
    case 3:
        sqlite3_bind_double(insert, index, (double)((int64_t)bits >> 40) / 4);
        break;
    case 4:
        while (text.size < size) {
            tare_write_text(&text, characters[test_random(seed) % COUNT(characters)]);
        }
        sqlite3_bind_text(insert, index, (char *)bytes, (int)text.size, SQLITE_TRANSIENT);
        break;
    default:
        test_fill(seed, bytes, size);
        sqlite3_bind_blob(insert, index, bytes, (int)size, SQLITE_TRANSIENT);
    }
}

static void insert_random(const char *sql, size_t rows, size_t longest, uint64_t seed) {
    sqlite3_stmt *insert;
    assert_int_equal(sqlite3_prepare_v2(world.peer, sql, -1, &insert, NULL), SQLITE_OK);
    while (rows--) {
        for (int i = 1; i <= sqlite3_bind_parameter_count(insert); i++) {
            bind_random(insert, i, &seed, longest);
        }
        assert_int_equal(sqlite3_step(insert), SQLITE_DONE);
        sqlite3_reset(insert);
    }
    sqlite3_finalize(insert);
}

TEST(random_rows_at_every_page_size_and_encoding) {
    static const char *const encodings[] = {"utf-8", "utf-16le", "utf-16be"};
    for (size_t round = 0; round < test_rounds(12, 240); round++) {
        int page_size = 512 << round % 8;
        int reserved = round % 5 < 3 ? 0 : page_size == 512 ? 32 : 37;
        size_t rows = page_size < 4096 ? 300 : 30;
        create(page_size, encodings[round % 3], reserved);
        execute("create table t(a, b real, c text, d);"
                "create table w(a, b, c real, d, primary key(d desc, b)) without rowid;");
        insert_random("insert into t values(?,?,?,?)", rows, 3 * (size_t)page_size, round);
        int before = sqlite3_total_changes(world.peer);
        insert_random("insert or ignore into w values(?,?,?,?)", rows, 2 * (size_t)page_size,
                      round);
        int distinct = sqlite3_total_changes(world.peer) - before;
        assert_true(distinct > 1);
        execute("delete from t where rowid % 7 = 0");
        snapshot();
        assert_int_equal(world.bytes[20], reserved);
        tare_sqlite_config config = {.block_size = round % 4 == 3 ? 4096 : 0,
                                     .row_size = round % 2 ? 40 : 0};
        assert_ok(open_reader(&config, round % 4 != 1));
        assert_int_equal(same_table("t"), rows - rows / 7);
        assert_int_equal(same_table("w"), distinct);
        assert_int_equal(same_table("sqlite_master"), 2);
    }
    finish();
}

TEST(definitions_are_understood_as_sqlite_does) {
    static const char *const tables[] = {
        "t(a integer primary key, b, c)",
        "t(a InTeGeR not null constraint \"primary\" primary key asc autoincrement, b, c)",
        "t(a integer primary key desc, b, c)",
        "t(a int primary key, b, c)",
        "t(a integer(8) primary key, b, c)",
        "t(a 'integer' x primary key, b, c)",
        "t(a \"integer\"(8) primary key, b, c)",
        "t(a \"integer\" primary key, b, c)",
        "t(a integer /* key */ primary key, b, c)",
        "t(b, a integer, c, primary key(\"A\" desc))",
        "t(b, a integer, c, check(a > 0) unique(b) constraint k primary key((a)))",
        "t(a integer, b, c, primary key(a, b))",
        "t(a integer, b, c, primary key(a, a))",
        "t(a integer primary key, b real, c) without rowid",
        "t(a, b double precision, c, primary key(c, a, c)) /* ( */ WITHOUT  ROWID",
        "t(a int, b real, c any, primary key(b collate nocase)) strict, without rowid",
        "\"t\"(\"a \"\"x\"\", (\" float, [b,)] floating point, `c``` 'real' -- primary key, (\n)",
        "t('a''' decimal(10, 2) check(key > ')' or 1), generated doub, key)",
        "t(a, b references u on delete set default, c)",
        "t(a, x real generated always as (a * 2) stored, b, y as (cast(b as text)) stored, c)",
        "t(\xc3\xa9 real, a$ real, rowid real)",
    };
    for (size_t i = 0; i < 2 * COUNT(tables); i++) {
        create(512, i % 2 ? "utf-16le" : "utf-8", 0);
        char *sql = sqlite3_mprintf(
            "create table %s; insert into t values(9, 2, 3), (4, 5, 60), (7, 1, 2);",
            tables[i / 2]);
        execute(sql);
        sqlite3_free(sql);
        snapshot();
        assert_ok(open_reader(NULL, true));
        assert_int_equal(same_table("T"), 3);
    }
    finish();
}

TEST(added_columns_get_their_defaults) {
    static const char *const types[] = {"", "text", "integer", "real", "numeric", "blob"};
    static const char defaults[] =
        "7|-7|+7|007|-0|0x1F|-0x10|1.5|-1.50|.5|5.|1e3|-5e15|1E+3|2.5e-1|12345678901|-"
        "9223372036854775808|"
        "9223372036854775808|'12'|' 12 '|'+3'|'1.0'|'1e'|''|'it''s'|'0x10'|x'00fF'|x''|null|(5)|"
        "((-5))|('a')|word|\"quoted\"|3 not null|'x' collate nocase";
    for (size_t i = 0; i < COUNT(types); i++) {
        create(1024, i % 2 ? "utf-8" : "utf-16be", 0);
        execute("create table t(a, b primary key) without rowid; insert into t values(1, 2)");
        int count = 0;
        for (tare_slice rest = tare_text(defaults); rest.size; count++) {
            tare_slice literal = tare_slice_split(&rest, '|');
            char *sql = sqlite3_mprintf("alter table t add c%d %s default %.*s", count, types[i],
                                        (int)literal.size, literal.data);
            execute(sql);
            sqlite3_free(sql);
        }
        execute("alter table t add yes default true; alter table t add no real default FALSE;"
                "alter table t add plain; insert into t(a, b) values(3, 4)");
        snapshot();
        assert_ok(open_reader(&(tare_sqlite_config){.columns = 50}, true));
        assert_int_equal(same_table("t"), 2);
    }
    finish();
}

static void refused(const char *name, tare_status status, const char *word) {
    tare_sqlite_row row;
    AWAIT(tare_sqlite_select(world.reader, tare_text(name), NULL));
    while (last == TARE_OK) {
        AWAIT(tare_sqlite_next(world.reader, &row));
    }
    assert_status(last, status);
    assert_non_null(strstr(tare_sqlite_cause(world.reader), word));
}

TEST(what_takes_sql_or_more_memory_is_refused) {
    create(512, "utf-8", 0);
    execute(
        "create table t(a); insert into t values(1); create view v as select * from t;"
        "create index i on t(a); create virtual table f using fts5(a);"
        "create table g(a, b as (a + 1)); create table wide(a, b, c, d, e, f);"
        "create table long(a /* a comment that makes this statement longer than eighty bytes */);"
        "create table d(a); insert into d values(1); alter table d add b default(cast(1 as text))");
    snapshot();
    assert_ok(open_reader(&(tare_sqlite_config){.columns = 5, .definition_size = 80}, true));
    refused("v", TARE_ERROR_UNSUPPORTED, "view");
    refused("f", TARE_ERROR_UNSUPPORTED, "virtual table");
    refused("g", TARE_ERROR_UNSUPPORTED, "generated");
    refused("d", TARE_ERROR_UNSUPPORTED, "default");
    refused("i", TARE_ERROR_NOT_FOUND, "no such table");
    refused("wide", TARE_ERROR_LIMIT, "columns");
    refused("long", TARE_ERROR_LIMIT, "definition_size");
    assert_int_equal(same_table("t"), 1);
    world.version++;
    refused("t", TARE_ERROR_STALE, "written to");
    finish();
}

static void count_to(size_t rows) {
    create(512, "utf-8", 0);
    char *sql = sqlite3_mprintf("create table t(a integer primary key, b);"
                                "with r(i) as (select 1 union all select i + 1 from r where i < %d)"
                                "insert into t select 3 * i - 3000, 'row ' || i from r",
                                (int)rows);
    execute(sql);
    sqlite3_free(sql);
    snapshot();
}

TEST(lookups_find_rows_and_gaps) {
    tare_sqlite_row row;
    count_to(3000);
    assert_ok(open_reader(NULL, true));
    AWAIT(tare_sqlite_select(world.reader, TARE_TEXT("t"), NULL));
    for (int64_t rowid = -3001; rowid <= 6001; rowid++) {
        /* A lookup that is given up does no harm. */
        waits(tare_sqlite_find(world.reader, rowid % 16 ? rowid + 1 : -rowid + 7, &row));
        world.bytes_read = 0;
        AWAIT(tare_sqlite_find(world.reader, rowid, &row));
        assert_true(world.bytes_read <= 4 * 512);
        bool exists = rowid % 3 == 0 && rowid > -3000;
        assert_status(last, exists ? TARE_OK : TARE_ERROR_NOT_FOUND);
        assert_true(!exists || row.values[0].as.integer == rowid);
        AWAIT(tare_sqlite_next(world.reader, &row));
        assert_status(last, rowid < 6000 ? TARE_OK : TARE_END);
        int64_t above = rowid < -3000 ? -2997 : (rowid + 3003) / 3 * 3 - 3000;
        assert_true(last == TARE_END || row.rowid == above);
    }
    finish();
}

TEST(a_scan_reads_each_page_about_once_and_yields) {
    for (size_t rows = 1000; rows <= 10000; rows *= 10) {
        count_to(rows);
        assert_ok(open_reader(NULL, false));
        assert_int_equal(same_table("t"), rows);
        assert_in_range(world.bytes_read, world.size, world.size + world.size / 10 + 1024);
        assert_true(world.waits > rows / 20);
    }
    finish();
}

static void set_page_number(size_t offset, uint8_t page) {
    memcpy(world.bytes + offset, (uint8_t[]){0, 0, 0, page}, 4);
    assert_ok(open_reader(NULL, true));
}

TEST(cycles_are_errors) {
    count_to(100);
    set_page_number(512 + 8, 2);
    refused("t", TARE_ERROR_CORRUPT, "cycle");
    set_page_number(512 + 8, 3);
    refused("t", TARE_ERROR_CORRUPT, "twice");
    set_page_number(512 + 8, 0);
    refused("t", TARE_ERROR_CORRUPT, "outside");
    create(512, "utf-8", 0);
    execute("create table t(a); insert into t values(zeroblob(2100))");
    snapshot();
    set_page_number(3 * 512, 3);
    refused("t", TARE_ERROR_CORRUPT, "cycle");
    set_page_number(3 * 512, 0);
    refused("t", TARE_ERROR_CORRUPT, "broken");
    world.size -= 512;
    assert_status(open_reader(NULL, true), TARE_ERROR_CORRUPT);
    world.bytes[19] = 3;
    assert_status(open_reader(NULL, true), TARE_ERROR_NEWER);
    world.bytes[0] = 's';
    assert_status(open_reader(NULL, true), TARE_ERROR_FOREIGN);
    finish();
}

TEST(damage_ends_a_scan_within_a_bound) {
    uint64_t seed = 1;
    size_t errors = 0;
    create(512, "utf-8", 0);
    execute("create table t(a, b); create table w(a primary key, b) without rowid");
    insert_random("insert into t values(?,?)", 80, 1500, 1);
    insert_random("insert or ignore into w values(?,?)", 80, 1500, 2);
    snapshot();
    for (size_t round = 0; round < test_rounds(1000, 100000); round++) {
        size_t at = test_random(&seed) % world.size;
        at = round % 2 ? at : at / 512 * 512 + at % 16;
        uint8_t was = world.bytes[at];
        world.bytes[at] = (uint8_t)(test_random(&seed) % (round % 3 ? 256 : 20));
        world.bytes_read = 0;
        if (open_reader(NULL, false) == TARE_OK) {
            tare_sqlite_row row;
            AWAIT(tare_sqlite_select(world.reader, tare_text(round % 4 < 2 ? "t" : "w"), NULL));
            while (last == TARE_OK) {
                AWAIT(tare_sqlite_next(world.reader, &row));
            }
        }
        errors += last == TARE_ERROR_CORRUPT;
        assert_true(world.bytes_read < 4 * world.size);
        world.bytes[at] = was;
    }
    assert_true(errors > 50);
    finish();
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(random_rows_at_every_page_size_and_encoding),
        cmocka_unit_test(definitions_are_understood_as_sqlite_does),
        cmocka_unit_test(added_columns_get_their_defaults),
        cmocka_unit_test(what_takes_sql_or_more_memory_is_refused),
        cmocka_unit_test(lookups_find_rows_and_gaps),
        cmocka_unit_test(a_scan_reads_each_page_about_once_and_yields),
        cmocka_unit_test(cycles_are_errors),
        cmocka_unit_test(damage_ends_a_scan_within_a_bound),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
