#include <string.h>
#include <tare/date.h>
#include <tare/reader.h>

#define DAYS_BEFORE_1970 719162
#define DAYS_BEFORE_10000 3652059

static const char weekdays[] = "SunMonTueWedThuFriSat";
static const char months[] = "JanFebMarAprMayJunJulAugSepOctNovDec";

static uint32_t days_before_year(uint32_t year) {
    uint32_t past = year - 1;
    return past * 365 + past / 4 - past / 100 + past / 400;
}

static uint32_t days_in_month(uint32_t year, uint32_t month) {
    if (month == 2) {
        return days_before_year(year + 1) - days_before_year(year) - 337;
    }
    return 30 + ((month + month / 8) & 1);
}

tare_status tare_date_from_seconds(int64_t seconds, tare_date *date) {
    uint64_t since_year_1 = (uint64_t)seconds + (uint64_t)DAYS_BEFORE_1970 * 86400;
    if (since_year_1 >= (uint64_t)DAYS_BEFORE_10000 * 86400) {
        return TARE_ERROR_RANGE;
    }
    /* A day is 128 x 675 seconds, which keeps the division in 32 bits. */
    uint32_t days = (uint32_t)(since_year_1 >> 7) / 675;
    uint32_t time = (uint32_t)since_year_1 - days * 86400;
    /* Years that start in March end with their leap day, and their months repeat each 153 days.
     * In quarters of a day, a century has 146,097 and a year 1,461. */
    uint32_t quarters = 4 * (days + 306) + 3;
    uint32_t in_century = quarters % 146097 | 3;
    uint32_t fifths = in_century % 1461 / 4 * 5 + 2;
    uint32_t day = fifths % 153 / 5;
    uint32_t month = fifths / 153 + 3;
    uint32_t year = quarters / 146097 * 100 + in_century / 1461 + (month > 12);
    month -= month > 12 ? 12 : 0;
    *date = (tare_date){(uint16_t)year,
                        (uint8_t)month,
                        (uint8_t)(day + 1),
                        (uint8_t)(time / 3600),
                        (uint8_t)(time / 60 % 60),
                        (uint8_t)(time % 60),
                        (uint8_t)((days + 1) % 7)};
    return TARE_OK;
}

tare_status tare_date_to_seconds(const tare_date *date, int64_t *seconds) {
    if (date->year < 1 || date->year > 9999 || date->month < 1 || date->month > 12 ||
        date->day < 1 || date->day > days_in_month(date->year, date->month) || date->hour > 23 ||
        date->minute > 59 || date->second > 60) {
        return TARE_ERROR_RANGE;
    }
    uint32_t days = days_before_year(date->year) + date->day - 1;
    for (uint32_t month = 1; month < date->month; month++) {
        days += days_in_month(date->year, month);
    }
    *seconds = ((int64_t)days - DAYS_BEFORE_1970) * 86400 +
               (int32_t)(date->hour * 3600 + date->minute * 60 + date->second);
    return TARE_OK;
}

static void put_two_digits(uint8_t *text, unsigned value) {
    text[0] = (uint8_t)('0' + value / 10);
    text[1] = (uint8_t)('0' + value % 10);
}

void tare_write_http_date(tare_writer *writer, int64_t seconds) {
    tare_date date = {0};
    tare_writer_fail(writer, tare_date_from_seconds(seconds, &date));
    uint8_t *text = tare_write_space(writer, TARE_HTTP_DATE_SIZE);
    if (text) {
        memcpy(text, "www, dd mmm yyyy hh:mm:ss GMT", TARE_HTTP_DATE_SIZE);
        memcpy(text, weekdays + 3 * date.weekday, 3);
        put_two_digits(text + 5, date.day);
        memcpy(text + 8, months + 3 * (date.month - 1), 3);
        put_two_digits(text + 12, date.year / 100U);
        put_two_digits(text + 14, date.year % 100U);
        put_two_digits(text + 17, date.hour);
        put_two_digits(text + 20, date.minute);
        put_two_digits(text + 23, date.second);
    }
}

/* Reads a letter of the pattern: a field, or else itself. */
static void read_field(tare_reader *reader, char letter, tare_date *date) {
    tare_slice letters = TARE_TEXT("dhms");
    uint8_t *const numbers[] = {&date->day, &date->hour, &date->minute, &date->second};
    size_t number = tare_slice_find(letters, (uint8_t)letter);
    if (number < letters.size) {
        tare_read_if(reader, TARE_TEXT(" "));
        *numbers[number] = (uint8_t)tare_read_decimal(reader, 99);
    } else if (letter == 'Y') {
        date->year = (uint16_t)tare_read_decimal(reader, 9999);
    } else if (letter == 'y') {
        date->year = (uint16_t)(1970 + (tare_read_decimal(reader, 99) + 30U));
        date->year = (uint16_t)(date->year >= 2070 ? date->year - 100 : date->year);
    } else if (letter == 'b') {
        date->month = 1;
        while (date->month <= 12 &&
               !tare_read_if(reader, tare_slice_of(months + 3 * (date->month - 1), 3))) {
            date->month++;
        }
    } else {
        tare_read_expect(reader, tare_slice_of(&letter, 1));
    }
}

tare_status tare_http_date_parse(tare_slice text, int64_t *seconds) {
    tare_slice weekday = tare_slice_split(&text, ' ');
    const char *pattern = weekday.size == 3   ? "b d h:m:s Y"
                          : weekday.size == 4 ? "d b Y h:m:s GMT"
                                              : "d-b-y h:m:s GMT";
    tare_reader reader = tare_reader_of(text);
    tare_date date = {0};
    for (; *pattern; pattern++) {
        read_field(&reader, *pattern, &date);
    }
    tare_status status = tare_reader_finish(&reader);
    return status != TARE_OK ? status : tare_date_to_seconds(&date, seconds);
}
