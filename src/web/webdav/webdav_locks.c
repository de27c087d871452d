/* Write locks (RFC 4918 sections 6, 7, 9.10 and 9.11). */
#include "webdav_state.h"

#include <string.h>
#include <tare/encoding.h>
#include <tare/number.h>

enum { CHECKING, CREATING, COMMITTING, GRANTING };

static tare_time now_of(const tare_webdav *dav) {
    return tare_loop_scheduler(dav->loop)->now;
}

static tare_dav_lock *slot_at(const tare_webdav *dav, size_t index) {
    return (void *)(dav->locks +
                    index * (sizeof(tare_dav_lock) + TARE_ALIGN(dav->config.path_limit)));
}

tare_dav_lock *tare_dav_lock_at(const tare_webdav *dav, size_t index) {
    tare_dav_lock *lock = slot_at(dav, index);
    return lock->expires && lock->expires > now_of(dav) ? lock : NULL;
}

static tare_slice root_of(const tare_dav_lock *lock) {
    return tare_slice_of(lock->path, lock->path_size);
}

bool tare_dav_lock_covers(const tare_dav_lock *lock, tare_slice path) {
    return (lock->deep || path.size == lock->path_size) && tare_dav_within(path, root_of(lock));
}

static void write_token(tare_writer *writer, const tare_dav_lock *lock) {
    static const uint8_t ends[] = {0, 4, 6, 8, 10, 16};
    tare_write_text(writer, "urn:uuid");
    for (size_t i = 1; i < sizeof ends; i++) {
        tare_write_u8(writer, i == 1 ? ':' : '-');
        tare_hex_encode(writer,
                        tare_slice_of(lock->token + ends[i - 1], (size_t)(ends[i] - ends[i - 1])));
    }
}

tare_dav_lock *tare_dav_lock_named(const tare_webdav *dav, tare_slice token) {
    uint8_t bytes[sizeof((tare_dav_lock *)0)->token];
    tare_writer wanted = tare_writer_of(bytes, sizeof bytes);
    if (token.size != TARE_DAV_TOKEN_SIZE ||
        !tare_slice_starts_with(token, TARE_TEXT("urn:uuid:"))) {
        return NULL;
    }
    for (token = tare_slice_after(token, strlen("urn:uuid:")); token.size;) {
        tare_hex_decode(&wanted, tare_slice_split(&token, '-'));
    }
    for (size_t i = 0; wanted.size == sizeof bytes && i < dav->config.locks; i++) {
        tare_dav_lock *lock = tare_dav_lock_at(dav, i);
        if (lock && wanted.status == TARE_OK && memcmp(lock->token, bytes, sizeof bytes) == 0) {
            return lock;
        }
    }
    return NULL;
}

static tare_slice principal_of(const tare_dav_job *job) {
    const tare_webdav_config *config = &job->dav->config;
    return tare_slice_first(config->principal ? config->principal(job->event, config->user)
                                              : tare_text(NULL),
                            sizeof((tare_dav_lock *)0)->principal);
}

/* Section 6.4: anyone may read a token, so having it is not enough. */
static bool is_own(const tare_dav_job *job, const tare_dav_lock *lock) {
    return tare_slice_equal(principal_of(job),
                            tare_slice_of(lock->principal, lock->principal_size));
}

/* A lock on `path` whose token is anywhere in the If header (section 10.4.1). */
static tare_dav_lock *submitted_for(const tare_dav_job *job, tare_slice path) {
    for (tare_slice rest = tare_dav_header(job, "if"); rest.size;) {
        tare_slice_split(&rest, '<');
        tare_dav_lock *lock = tare_dav_lock_named(job->dav, tare_slice_split(&rest, '>'));
        if (lock && tare_dav_lock_covers(lock, path) && is_own(job, lock)) {
            return lock;
        }
    }
    return NULL;
}

/* Of the shared locks on one resource, any one will do. */
tare_status tare_dav_check_locks(tare_dav_job *job, tare_slice path, bool whole) {
    for (size_t i = 0; i < job->dav->config.locks; i++) {
        const tare_dav_lock *lock = tare_dav_lock_at(job->dav, i);
        if (!lock) {
            continue;
        }
        tare_slice guarded = !whole                                 ? path
                             : tare_dav_within(root_of(lock), path) ? root_of(lock)
                                                                    : tare_dav_parent(path);
        if (tare_dav_lock_covers(lock, guarded) && !submitted_for(job, guarded)) {
            return tare_dav_reply_error(job, 423, "D:lock-token-submitted", lock);
        }
    }
    return TARE_OK;
}

void tare_dav_drop_locks(tare_webdav *dav, tare_slice path, bool members_only) {
    for (size_t i = 0; i < dav->config.locks; i++) {
        tare_dav_lock *lock = slot_at(dav, i);
        if (tare_dav_within(root_of(lock), path) &&
            !(members_only && lock->path_size == path.size)) {
            lock->expires = 0;
        }
    }
}

void tare_dav_write_lock(tare_writer *writer, const tare_dav_job *job, const tare_dav_lock *lock) {
    uint64_t left = lock->expires - now_of(job->dav) + 999999;
    tare_divide(&left, 1000);
    tare_divide(&left, 1000);
    tare_write_text(writer, "<D:activelock><D:locktype><D:write/></D:locktype><D:lockscope><D:");
    tare_write_text(writer, lock->exclusive ? "exclusive" : "shared");
    tare_write_text(writer, "/></D:lockscope><D:depth>");
    tare_write_text(writer, lock->deep ? "infinity</D:depth>" : "0</D:depth>");
    if (lock->owner_size) {
        tare_write_text(writer, "<D:owner>");
        tare_write_bytes(writer, tare_slice_of(lock->owner, lock->owner_size));
        tare_write_text(writer, "</D:owner>");
    }
    tare_write_text(writer, "<D:timeout>Second-");
    tare_write_decimal(writer, left);
    tare_write_text(writer, "</D:timeout><D:locktoken><D:href>");
    write_token(writer, lock);
    tare_write_text(writer, "</D:href></D:locktoken><D:lockroot>");
    tare_dav_write_href(writer, job, root_of(lock), lock->is_folder);
    tare_write_text(writer, "</D:lockroot></D:activelock>");
}

/* Section 10.7: the client's first choice, within the limit. */
static tare_status renew(tare_dav_job *job, tare_dav_lock *lock, unsigned code) {
    tare_slice choices = tare_dav_header(job, "timeout");
    tare_slice first = tare_slice_trim(tare_slice_split(&choices, ','));
    bool counted = tare_slice_equal_caseless(tare_slice_split(&first, '-'), TARE_TEXT("Second"));
    tare_reader number = tare_reader_of(first);
    uint64_t seconds = tare_read_decimal(&number, job->dav->config.lock_timeout_s);
    seconds =
        counted && number.status == TARE_OK && seconds ? seconds : job->dav->config.lock_timeout_s;
    lock->expires = now_of(job->dav) + TARE_SECONDS(seconds);
    job->output.size = 0;
    tare_write_text(&job->output,
                    TARE_XML_DECLARATION "<D:prop xmlns:D=\"DAV:\"><D:lockdiscovery>");
    tare_dav_write_lock(&job->output, job, lock);
    tare_write_text(&job->output, "</D:lockdiscovery></D:prop>\n");
    return tare_dav_reply_xml(job, code);
}

static tare_dav_lock *vacant_slot(const tare_webdav *dav) {
    for (size_t i = 0; i < dav->config.locks; i++) {
        if (!tare_dav_lock_at(dav, i)) {
            return slot_at(dav, i);
        }
    }
    return NULL;
}

static tare_status check_request(tare_dav_job *job) {
    tare_webdav *dav = job->dav;
    if (job->depth == 1) {
        return tare_dav_reply(job, 400, "a lock's Depth is 0 or infinity\n");
    }
    if (job->wishes.size > sizeof((tare_dav_lock *)0)->owner) {
        return tare_dav_reply(job, 413, "the lock's owner is too long\n");
    }
    for (size_t i = 0; i < dav->config.locks; i++) {
        const tare_dav_lock *other = tare_dav_lock_at(dav, i);
        if (other && (other->exclusive || job->asks == TARE_DAV_EXCLUSIVE) &&
            (tare_dav_lock_covers(other, job->path) ||
             (job->depth && tare_dav_within(root_of(other), job->path)))) {
            return tare_dav_reply_error(job, 423, "D:no-conflicting-lock", other);
        }
    }
    if (!vacant_slot(dav)) {
        dav->counters.locks.refusals++;
        return tare_dav_reply(job, 503, "too many locks are held\n");
    }
    return job->exists ? TARE_OK : tare_dav_check_locks(job, job->path, true);
}

static tare_status grant(tare_dav_job *job) {
    tare_dav_lock *lock = vacant_slot(job->dav);
    tare_slice principal = principal_of(job);
    tare_writer *header = &job->output;
    *lock = (tare_dav_lock){.path_size = (uint16_t)job->path.size,
                            .owner_size = (uint16_t)job->wishes.size,
                            .principal_size = (uint8_t)principal.size,
                            .exclusive = job->asks == TARE_DAV_EXCLUSIVE,
                            .deep = job->depth != 0,
                            .is_folder = job->facts.is_folder};
    memcpy(lock->path, job->path.data, job->path.size);
    memcpy(lock->owner, job->wishes.data, job->wishes.size);
    if (principal.size) {
        memcpy(lock->principal, principal.data, principal.size);
    }
    tare_status status =
        tare_random_fill(tare_loop_random(job->dav->loop), lock->token, sizeof lock->token);
    /* A random UUID: RFC 4122 section 4.4. */
    lock->token[6] = (lock->token[6] & 0x0f) | 0x40;
    lock->token[8] = (lock->token[8] & 0x3f) | 0x80;
    header->size = 0;
    tare_write_u8(header, '<');
    write_token(header, lock);
    tare_write_u8(header, '>');
    if (status == TARE_OK) {
        status = tare_http_add_header(job->event->exchange, "Lock-Token", tare_written(header));
    }
    status = status != TARE_OK ? status : renew(job, lock, job->exists ? 200 : 201);
    tare_webdav_count(job->dav);
    return status;
}

tare_status tare_dav_do_lock(tare_dav_job *job) {
    if (!job->has_body) {
        tare_dav_lock *lock = submitted_for(job, job->path);
        return lock ? renew(job, lock, 200)
                    : tare_dav_reply_error(job, 412, "D:lock-token-matches-request-uri", NULL);
    }
    tare_status status = TARE_OK;
    if (job->step == CHECKING && (status = check_request(job)) == TARE_OK) {
        job->step = job->exists ? GRANTING : CREATING;
    }
    /* Section 7.3: a lock on nothing makes an empty file. */
    if (job->step == CREATING) {
        status = tare_dav_stored(
            job, tare_file_create(&job->file, job->dav->config.files, job->path, job->task));
        job->step = status == TARE_OK ? COMMITTING : CREATING;
    }
    if (job->step == COMMITTING) {
        tare_dav_drop_properties(job->dav, job->path);
        status = tare_dav_stored(job, tare_file_commit(&job->file, job->path));
    }
    return status != TARE_OK ? status : grant(job);
}

tare_status tare_dav_do_unlock(tare_dav_job *job) {
    tare_slice token = tare_dav_header(job, "lock-token");
    if (token.size == 0) {
        return tare_dav_reply(job, 400, "UNLOCK needs a Lock-Token\n");
    }
    /* Some clients leave out the brackets. */
    token = tare_slice_after(token, token.data[0] == '<');
    tare_dav_lock *lock = tare_dav_lock_named(job->dav, tare_slice_split(&token, '>'));
    if (!lock || !tare_dav_lock_covers(lock, job->path)) {
        return tare_dav_reply_error(job, 409, "D:lock-token-matches-request-uri", NULL);
    }
    if (!is_own(job, lock)) {
        return tare_dav_reply(job, 403, "the lock is another user's\n");
    }
    lock->expires = 0;
    return tare_dav_reply(job, 204, NULL);
}
