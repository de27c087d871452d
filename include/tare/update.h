/** @file
 * Firmware update into the inactive of two slots on a block device.
 *
 * An image's signature and version are checked before anything is erased. Its content is read back
 * and hashed, and only then does one write make it active. A power cut at any point leaves the old
 * image active or the new one, and the upload can go on. docs/update.md has the formats.
 * @ingroup management/update
 */
#ifndef TARE_UPDATE_H
#define TARE_UPDATE_H

#include <tare/block.h>
#include <tare/http.h>
#include <tare/signature.h>

TARE_BEGIN_DECLARATIONS

/** An image is this many signed bytes, their Ed25519 signature, and the content. */
#define TARE_IMAGE_SIGNED_SIZE 80
#define TARE_IMAGE_HEADER_SIZE (TARE_IMAGE_SIGNED_SIZE + TARE_ED25519_SIGNATURE_SIZE)
#define TARE_IMAGE_PRODUCT_LIMIT 24

#define TARE_IMAGE_VERSION(major, minor, patch) \
    ((uint64_t)(major) << 32 | (uint64_t)(minor) << 16 | (uint64_t)(patch))

typedef struct tare_image {
    uint64_t version;
    uint32_t size; /**< Of the content. Zero is no image. */
    uint8_t digest[TARE_SHA256_SIZE];
    char product[TARE_IMAGE_PRODUCT_LIMIT + 1];
} tare_image;

/** The signed part of a header. */
void tare_image_write(tare_writer *writer, const tare_image *image);

/** Reads the signed part, and does not check the signature. Fails with `TARE_ERROR_FOREIGN`,
 * `TARE_ERROR_NEWER` or `TARE_ERROR_TRUNCATED`. */
TARE_MUST_USE tare_status tare_image_parse(tare_slice header, tare_image *image);

/** As in `1.4.2`. */
void tare_image_write_version(tare_writer *writer, uint64_t version);

enum { TARE_SLOT_A = 1, TARE_SLOT_B, TARE_SLOT_NEITHER };

/** Zero means the default. */
typedef struct tare_update_config {
    tare_block *device; /**< On a blank one, slot A is active, with an image of unknown size. */
    uint8_t public_key[TARE_ED25519_PUBLIC_KEY_SIZE];
    const char *product; /**< What an image must name. Not copied. Default: nothing. */
    /** That of the running firmware. An image must be newer than this and than the active one. */
    uint64_t version;
    /** Where the running code lies, which is never erased. Firmware that runs in place should tell
     * from its own address. Default: the slot that is active at the start. */
    uint32_t running_slot;
    /** Bytes of one write: a power of two, at least 512 and the device's unit. Default 1,024. */
    uint32_t buffer_size;
    /** A power cut loses about this much of an upload. Each costs an erase. Default 65,536. */
    uint32_t checkpoint_size;
} tare_update_config;

typedef struct tare_update tare_update;

#define TARE_UPDATE_SIZE(buffer_size) \
    TARE_TAKE_SIZE(2880 + 24 * sizeof(void *) + TARE_DEFAULT(buffer_size, 1024))

/** Begins to read the device, and writes nothing to it. `config` is copied. */
TARE_MUST_USE tare_status tare_update_start(tare_loop *loop, const tare_update_config *config,
                                            tare_memory *memory, tare_update **update);

/** Gives `TARE_AGAIN` while the device still has a request: turn the loop, and call again. */
TARE_MUST_USE tare_status tare_update_stop(tare_update *update);

typedef struct tare_update_state {
    uint32_t slot;      /**< The active one. */
    uint32_t slot_size; /**< The longest content. */
    uint64_t offset;    /**< Where the active content starts on the device. */
    tare_image active;
    tare_image pending;          /**< What is being uploaded. */
    uint64_t received;           /**< Where that can go on from, counting its header. */
    bool needs_restart;          /**< The running code is in the inactive slot. */
    uint32_t installed, refused; /**< Images since the start. */
} tare_update_state;

/** Gives `TARE_AGAIN`, and wakes nobody, until the device has been read. Fails with
 * `TARE_ERROR_NEWER`, with `TARE_ERROR_FOREIGN` if its size has changed, or as the device does. */
TARE_MUST_USE tare_status tare_update_describe(const tare_update *update, tare_update_state *state);

/** One attempt to send an image, or a part of one. Zero it, and set the first two fields. After
 * `TARE_AGAIN`, repeat the call when the task is woken. A later upload takes over from an earlier
 * one, whose calls then fail with `TARE_ERROR_CANCELLED`. */
typedef struct tare_upload {
    tare_task *task;
    /** Of the next byte in the image. Zero starts afresh; otherwise it is past the header and at
     * most `received`, or the first call fails with `TARE_ERROR_RANGE`. */
    uint64_t offset;
    /** @privatesection */
    tare_status status;
    bool joined;
} tare_upload;

/** Takes bytes off `*data`, and returns `TARE_OK` once it is empty. A refused header changes
 * nothing.
 *
 * Failure | Cause
 * ------- | -----
 * `TARE_ERROR_FOREIGN`, `TARE_ERROR_NEWER` | Not an image that this release reads
 * `TARE_ERROR_SIGNATURE` | Not signed with the key
 * `TARE_ERROR_TYPE` | For another product
 * `TARE_ERROR_OLD_IMAGE` | Not newer
 * `TARE_ERROR_LIMIT` | Larger than a slot
 * `TARE_ERROR_OVERFLOW` | More bytes than its header says
 * `TARE_ERROR_LOCKED` | The inactive slot holds the running code: restart first
 */
TARE_MUST_USE tare_status tare_update_write(tare_update *update, tare_upload *upload,
                                            tare_slice *data);

/** Makes the image active; `TARE_OK` means that this is durable. Fails with `TARE_ERROR_TRUNCATED`
 * if some is still to come, and with `TARE_ERROR_CHECKSUM`, which discards it, if the slot does not
 * hold what was signed. */
TARE_MUST_USE tare_status tare_update_finish(tare_update *update, tare_upload *upload);

/** Makes the image before the active one active again, after the same checks but for its version.
 * It is for firmware that finds itself broken. `TARE_ERROR_NOT_FOUND` if that has no header, or an
 * upload has begun to replace it. */
TARE_MUST_USE tare_status tare_update_revert(tare_update *update, tare_upload *upload);

/** Ends every upload, before its memory goes. What it sent is kept. */
void tare_update_leave(tare_update *update, tare_upload *upload);

/** A handler for GET, PUT and POST, whose `user` is the `tare_update`. Put a login before it. */
tare_status tare_update_serve(const tare_http_event *event, void *update);

TARE_END_DECLARATIONS
#endif
