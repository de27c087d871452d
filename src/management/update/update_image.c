/* An image's header. */
#include <string.h>
#include <tare/number.h>
#include <tare/update.h>

#define MAGIC "TareFirm"
#define FORMAT 1

void tare_image_write(tare_writer *writer, const tare_image *image) {
    uint8_t product[TARE_IMAGE_PRODUCT_LIMIT] = {0};
    memcpy(product, image->product,
           tare_slice_find(tare_slice_of(image->product, sizeof product), 0));
    tare_write_text(writer, MAGIC);
    tare_write_le(writer, FORMAT, 4);
    tare_write_le(writer, image->size, 4);
    tare_write_le64(writer, image->version);
    tare_write_bytes(writer, tare_slice_of(product, sizeof product));
    tare_write_bytes(writer, tare_slice_of(image->digest, sizeof image->digest));
}

tare_status tare_image_parse(tare_slice header, tare_image *image) {
    tare_reader reader = tare_reader_of(header);
    *image = (tare_image){0};
    if (!tare_slice_starts_with(TARE_TEXT(MAGIC), tare_slice_first(header, strlen(MAGIC)))) {
        return TARE_ERROR_FOREIGN;
    }
    tare_read_bytes(&reader, strlen(MAGIC));
    uint32_t format = tare_read_le(&reader, 4);
    uint32_t size = tare_read_le(&reader, 4);
    uint64_t version = tare_read_le64(&reader);
    tare_slice product = tare_read_bytes(&reader, TARE_IMAGE_PRODUCT_LIMIT);
    tare_slice digest = tare_read_bytes(&reader, sizeof image->digest);
    if (format > FORMAT || reader.status != TARE_OK) {
        return format > FORMAT ? TARE_ERROR_NEWER : reader.status;
    }
    if (format != FORMAT || size == 0) {
        return TARE_ERROR_FOREIGN;
    }
    image->version = version;
    image->size = size;
    memcpy(image->product, product.data, product.size);
    memcpy(image->digest, digest.data, digest.size);
    return TARE_OK;
}

void tare_image_write_version(tare_writer *writer, uint64_t version) {
    tare_write_decimal(writer, version >> 32);
    tare_write_u8(writer, '.');
    tare_write_decimal(writer, version >> 16 & 0xffff);
    tare_write_u8(writer, '.');
    tare_write_decimal(writer, version & 0xffff);
}
