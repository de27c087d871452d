/* Links: z */
#include "testing.h"

#include <tare/deflate.h>
#define ZLIB_CONST
#include <zlib.h>

#define LONGEST 100000

static uint8_t plain[LONGEST], packed[2 * LONGEST], unpacked[LONGEST + 1];

/* Noise, runs, words and far repeats, in a mixture that the seed picks. */
static tare_slice sample(uint64_t *seed) {
    size_t size = test_random(seed) % (test_random(seed) % 8 ? 3000 : LONGEST);
    uint64_t kinds = 1 + test_random(seed) % 15;
    for (size_t at = 0; at < size;) {
        unsigned kind = test_random(seed) % 4;
        size_t back = 1 + test_random(seed) % (at + 1);
        size_t end = kinds >> kind & 1 ? at + test_random(seed) % (kind == 1 ? 700 : 60) : 0;
        for (; at < end && at < size; at++) {
            plain[at] = kind == 0                ? (uint8_t)test_random(seed)
                        : kind == 1              ? (uint8_t)end
                        : kind == 2 || back > at ? (uint8_t) "eeetta on"[test_random(seed) % 9]
                                                 : plain[at - back];
        }
    }
    return tare_slice_of(plain, size);
}

/* Leaves what was not taken in `*input`. */
static tare_status inflate_in_steps(tare_slice *input, size_t step, size_t window,
                                    tare_writer *output) {
    tare_inflater inflater;
    memset(&inflater, 0xa5, sizeof inflater);
    tare_span memory = tare_span_of(malloc(window), window);
    tare_inflater_init(&inflater, memory);
    tare_status status;
    do {
        tare_slice piece = tare_slice_first(*input, step), shown;
        size_t size = piece.size;
        status = tare_inflate(&inflater, &piece, &shown);
        assert_true((status == TARE_OK) == (shown.size != 0) && shown.size <= 2048);
        assert_true(status != TARE_AGAIN || piece.size == 0);
        tare_write_bytes(output, shown);
        *input = tare_slice_after(*input, size - piece.size);
    } while (status == TARE_OK || (status == TARE_AGAIN && input->size));
    free(memory.data);
    return status;
}

static size_t zlib_pack(tare_slice text, int level, int bits, int strategy, uint64_t *seed) {
    z_stream stream = {.next_in = text.data, .next_out = packed, .avail_out = sizeof packed};
    assert_int_equal(deflateInit2(&stream, level, Z_DEFLATED, -bits, 8, strategy), Z_OK);
    while (stream.total_in < text.size) {
        stream.avail_in = (uInt)(1 + test_random(seed) % (text.size - stream.total_in));
        assert_int_equal(deflate(&stream, (int)(test_random(seed) % 4)), Z_OK);
    }
    assert_int_equal(deflate(&stream, Z_FINISH), Z_STREAM_END);
    deflateEnd(&stream);
    return stream.total_out;
}

/* In small steps, so that zlib has to keep to the window. */
static int zlib_unpack(tare_slice input, int bits, size_t *size) {
    z_stream stream = {.next_in = input.data, .avail_in = (uInt)input.size, .next_out = unpacked};
    assert_int_equal(inflateInit2(&stream, -bits), Z_OK);
    int result;
    do {
        stream.avail_out = stream.total_out + 5 < sizeof unpacked ? 5 : 1;
        result = inflate(&stream, Z_NO_FLUSH);
    } while (result == Z_OK && stream.total_out < sizeof unpacked);
    inflateEnd(&stream);
    *size = stream.total_out;
    return result;
}

TEST(what_zlib_writes_is_read_at_any_split) {
    for (uint64_t round = 0; round < test_rounds(250, 20000); round++) {
        uint64_t seed = round;
        tare_slice text = sample(&seed);
        int bits = 9 + (int)(round % 7);
        size_t size = zlib_pack(text, (int)(round % 10), bits, (int)(round / 10 % 5), &seed);
        memcpy(packed + size, "next", 4);
        tare_slice input = tare_slice_of(packed, size + 4);
        tare_writer output = tare_writer_of(unpacked, sizeof unpacked);
        size_t step = round % 3 ? 1 + test_random(&seed) % 5 : SIZE_MAX;
        assert_status(inflate_in_steps(&input, step, 1U << bits, &output), TARE_END);
        assert_slice(tare_written(&output), text);
        assert_text(input, "next");
    }
}

static tare_slice pack(tare_slice text, unsigned bits, size_t room, bool forgetful) {
    tare_deflater deflater;
    void *memory = malloc(TARE_DEFLATER_SIZE(bits));
    tare_deflater_init(&deflater, memory, bits);
    size_t size = 0;
    for (size_t turn = 0; turn == 0 || text.size; turn++) {
        tare_writer output = tare_writer_of(malloc(room), room);
        size_t before = text.size;
        tare_deflate(&deflater, &text, &output);
        assert_true(text.size < before || before == 0);
        if (text.size == 0 || turn % 16 == 15) {
            tare_deflate_flush(&deflater, text.size == 0, &output);
            assert_memory_equal(output.data + output.size - 4, "\0\0\xff\xff", 4);
        }
        if (forgetful) {
            tare_deflater_forget(&deflater);
        }
        assert_ok(output.status);
        assert_true(size + output.size <= sizeof packed);
        memcpy(packed + size, output.data, output.size);
        size += output.size;
        free(output.data);
    }
    free(memory);
    return tare_slice_of(packed, size);
}

TEST(zlib_reads_what_is_written_within_the_window) {
    for (uint64_t round = 0; round < test_rounds(200, 20000); round++) {
        uint64_t seed = round;
        tare_slice text = sample(&seed);
        unsigned bits = 8 + round % 8;
        size_t room = round % 3 ? TARE_DEFLATE_ROOM + round % 300 : sizeof packed;
        text = tare_slice_first(text, room < 32 ? 3000 : SIZE_MAX);
        tare_slice input = pack(text, bits, room, round % 11 == 0);
        size_t size;
        assert_int_equal(zlib_unpack(input, (int)bits, &size), Z_STREAM_END);
        assert_slice(tare_slice_of(unpacked, size), text);
        tare_writer output = tare_writer_of(unpacked, sizeof unpacked);
        assert_status(inflate_in_steps(&input, SIZE_MAX, 1U << bits, &output), TARE_END);
        assert_slice(tare_written(&output), text);
    }
}

TEST(text_shrinks_and_noise_hardly_grows) {
    size_t size = 0;
    for (int i = 0; i < 500; i++) {
        size += (size_t)sprintf((char *)plain + size,
                                "{\"name\":\"tank.%d\",\"value\":%d,\"quality\":\"good\"}", i % 7,
                                i * 37 % 1000);
    }
    assert_in_range(pack(tare_slice_of(plain, size), 10, sizeof packed, false).size, 1, size / 5);
    uint64_t seed = 1;
    test_fill(&seed, plain, 10240);
    assert_in_range(pack(tare_slice_of(plain, 10240), 10, sizeof packed, false).size, 10240,
                    10240 + 11 * 6);
}

TEST(damaged_streams_get_the_verdict_of_zlib) {
    static uint8_t ours[sizeof unpacked];
    size_t refused = 0;
    for (uint64_t round = 0; round < test_rounds(1500, 200000); round++) {
        uint64_t seed = round / 10;
        tare_slice text = tare_slice_first(sample(&seed), 600);
        size_t size = zlib_pack(text, (int)(round / 10 % 10), 15, 0, &seed);
        seed = round;
        packed[test_random(&seed) % (round % 2 && size > 40 ? 40 : size)] ^=
            (uint8_t)(1U << test_random(&seed) % 8);
        tare_slice input = tare_slice_of(packed, size);
        int verdict = zlib_unpack(input, 15, &size);
        tare_writer output = tare_writer_of(ours, sizeof ours);
        tare_status status = inflate_in_steps(&input, 1 + round % 9, 32768, &output);
        assert_int_equal(status == TARE_END, verdict == Z_STREAM_END);
        assert_true(verdict != Z_DATA_ERROR || status > TARE_END);
        assert_slice(tare_written(&output), tare_slice_of(unpacked, size));
        refused += status > TARE_END;
    }
    assert_true(refused > 100);
}

TEST(a_match_beyond_the_window_is_named) {
    uint64_t seed = 2;
    test_fill(&seed, plain, 600);
    memcpy(plain + 600, plain, 600);
    tare_slice whole =
        tare_slice_of(packed, zlib_pack(tare_slice_of(plain, 1200), 9, 15, 0, &seed));
    for (size_t window = 599; window <= 600; window++) {
        tare_slice input = whole;
        tare_writer output = tare_writer_of(unpacked, sizeof unpacked);
        assert_status(inflate_in_steps(&input, SIZE_MAX, window, &output),
                      window == 600 ? TARE_END : TARE_ERROR_RANGE);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(what_zlib_writes_is_read_at_any_split),
        cmocka_unit_test(zlib_reads_what_is_written_within_the_window),
        cmocka_unit_test(text_shrinks_and_noise_hardly_grows),
        cmocka_unit_test(damaged_streams_get_the_verdict_of_zlib),
        cmocka_unit_test(a_match_beyond_the_window_is_named),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
