/* SFTP's requests, on the file seam. One that has to wait is performed again, from its `stage`. */
#include "ssh_sftp.h"

#include "../../core/endian.h"
#include <tare/date.h>
#include <tare/number.h>

enum { OPEN_WRITE = 2, OPEN_APPEND = 4, OPEN_CREATE = 8, OPEN_TRUNCATE = 16, OPEN_EXCLUSIVE = 32 };

/* OpenSSH takes replies of up to 256 KiB. */
#define LONGEST_READ (255U * 1024)
/* An entry of a listing, without its name, which comes twice. */
#define ENTRY_SIZE (4 + 4 + 64 + 24)

void tare_sftp_release(sftp_handle *handle) {
    tare_file_close(&handle->file);
    tare_file_close(&handle->old);
    memset(handle, 0, sizeof *handle);
}

static void write_attributes(tare_writer *out, const tare_file *facts) {
    tare_ssh_write_number(out, SFTP_SIZE | SFTP_MODE | (facts->modified ? SFTP_TIMES : 0));
    tare_write_be64(out, facts->size);
    tare_ssh_write_number(out, facts->is_folder ? 0040755 : 0100644);
    for (int i = 0; i < 2 && facts->modified; i++) {
        tare_ssh_write_number(out, (uint32_t)facts->modified);
    }
}

/* As `ls -l` has it, which is what clients show, and what some of them parse. */
static void write_long_name(tare_writer *out, const tare_file *facts, tare_slice name) {
    uint8_t date[TARE_HTTP_DATE_SIZE] = {0}, digits[20];
    tare_writer text = tare_writer_of(date, sizeof date),
                size = tare_writer_of(digits, sizeof digits);
    tare_write_http_date(&text, (uint32_t)facts->modified);
    tare_write_decimal(&size, facts->size);
    size_t mark = tare_write_open(out, 4);
    tare_write_text(out, facts->is_folder ? "drwxr-xr-x" : "-rw-r--r--");
    tare_write_text(out, " 1 tare tare ");
    tare_write_bytes(out, tare_slice_after(TARE_TEXT("          "), size.size));
    tare_write_bytes(out, tare_written(&size));
    tare_write_bytes(out, tare_slice_of(date + 7, 4));
    tare_write_bytes(out, tare_slice_of(date + 4, 4));
    tare_write_bytes(out, tare_slice_of(date + 11, 6));
    tare_write_bytes(out, name);
    tare_write_close(out, mark, 4);
}

static tare_status look_up(sftp_session *session, tare_slice path, tare_file *facts) {
    SSH_TRY(tare_file_open(&session->work, session->config->files, path, session->task));
    *facts = session->work;
    tare_file_close(&session->work);
    return TARE_OK;
}

static tare_status open_for_writing(sftp_session *session, sftp_handle *handle) {
    tare_files *files = session->config->files;
    if (session->stage == 0) {
        tare_status found = tare_file_open(&handle->old, files, session->path, session->task);
        SSH_TRY(found == TARE_ERROR_NOT_FOUND && session->flags & OPEN_CREATE ? TARE_OK : found);
        if (found == TARE_OK && session->flags & OPEN_EXCLUSIVE) {
            return TARE_ERROR_EXISTS;
        }
        handle->kept = found == TARE_OK && !(session->flags & OPEN_TRUNCATE) ? handle->old.size : 0;
        if (!handle->kept) {
            tare_file_close(&handle->old);
        }
        session->stage++;
    }
    SSH_TRY(tare_file_create(&handle->file, files, session->path, session->task));
    handle->writes = true;
    handle->appends = (session->flags & OPEN_APPEND) != 0;
    handle->modified = session->modified;
    handle->path_size = (uint16_t)session->path.size;
    memcpy(handle->path, session->path.data, session->path.size);
    return TARE_OK;
}

static tare_status open_handle(sftp_session *session) {
    uint32_t index = 0;
    while (sftp_handle_at(session, index)->is_open) {
        if (++index == sftp_handle_count(session)) {
            return TARE_ERROR_EXHAUSTED;
        }
    }
    sftp_handle *handle = sftp_handle_at(session, index);
    tare_status status =
        session->flags & OPEN_WRITE
            ? open_for_writing(session, handle)
            : tare_file_open(&handle->file, session->config->files, session->path, session->task);
    if (status == TARE_OK && handle->file.is_folder != (session->type == SFTP_OPENDIR)) {
        status = TARE_ERROR_TYPE;
    }
    if (status == TARE_OK) {
        handle->is_open = true;
        tare_ssh_write_number(tare_sftp_reply(session, SFTP_HANDLE), 4);
        tare_ssh_write_number(&session->buffer, index);
    } else if (status != TARE_AGAIN) {
        tare_sftp_release(handle);
    }
    return status;
}

/* Carries the old content over, up to `end`. The request is parsed, so its buffer is free. */
static tare_status keep_old(sftp_session *session, uint64_t end) {
    sftp_handle *handle = session->handle;
    end = end < handle->kept ? end : handle->kept;
    while (handle->file.size < end) {
        uint64_t offset = handle->file.size;
        tare_span room = tare_span_of(session->buffer.data, session->buffer.capacity);
        size_t size;
        SSH_TRY(tare_task_yields(session->task) ? TARE_AGAIN : TARE_OK);
        room.size = end - offset < room.size ? (size_t)(end - offset) : room.size;
        tare_status status = tare_file_read(&handle->old, offset, room, &size);
        SSH_TRY(status == TARE_END ? TARE_ERROR_TRUNCATED : status);
        SSH_TRY(tare_file_write(&handle->file, offset, tare_slice_of(room.data, size), &size));
        tare_task_spend(session->task, SSH_FILE_CALL_COST + size);
    }
    return TARE_OK;
}

static tare_status commit(sftp_session *session, sftp_handle *handle) {
    SSH_TRY(handle->failure);
    if (session->stage == 0) {
        SSH_TRY(keep_old(session, UINT64_MAX));
        tare_file_close(&handle->old);
        handle->file.modified = handle->modified;
        session->stage++;
    }
    return tare_file_commit(&handle->file, tare_slice_of(handle->path, handle->path_size));
}

static uint64_t size_of(const sftp_handle *handle) {
    return handle->file.size > handle->kept ? handle->file.size : handle->kept;
}

static tare_status start_read(sftp_session *session, const sftp_handle *handle) {
    if (handle->writes || handle->file.is_folder) {
        return TARE_ERROR_UNSUPPORTED;
    }
    if (session->offset >= handle->file.size) {
        return TARE_END;
    }
    uint64_t rest = handle->file.size - session->offset;
    session->left = tare_min(session->flags, rest < LONGEST_READ ? (size_t)rest : LONGEST_READ);
    tare_ssh_write_number(tare_sftp_reply(session, SFTP_DATA), (uint32_t)session->left);
    return TARE_OK;
}

static tare_status set_attributes(sftp_session *session, sftp_handle *handle) {
    if (session->attributes & SFTP_SIZE && session->offset != size_of(handle)) {
        if (!handle->writes || session->offset < handle->file.size ||
            session->offset > handle->kept) {
            return TARE_ERROR_UNSUPPORTED;
        }
        handle->kept = session->offset;
    }
    handle->modified = session->attributes & SFTP_TIMES ? session->modified : handle->modified;
    return TARE_OK;
}

static tare_status list(sftp_session *session, tare_file *folder) {
    size_t longest = tare_min(ssh_path_limit(session->config), TARE_FILE_NAME_LIMIT);
    tare_writer *out = tare_sftp_reply(session, SFTP_NAME);
    uint8_t *counted = tare_write_space(out, 4);
    uint32_t count = 0;
    tare_status status = TARE_OK;
    while (status == TARE_OK && out->capacity - out->size >= ENTRY_SIZE + 2 * longest) {
        tare_writer name = tare_writer_of(out->data + out->size + 4, longest);
        tare_file facts;
        status =
            tare_task_yields(session->task) ? TARE_AGAIN : tare_file_list(folder, &name, &facts);
        tare_task_spend(session->task, SSH_FILE_CALL_COST);
        if (status == TARE_OK) {
            tare_ssh_write_string(out, tare_written(&name));
            write_long_name(out, &facts, tare_written(&name));
            write_attributes(out, &facts);
            count++;
        } else if (status == TARE_ERROR_SPACE) {
            tare_log(session->loop, TARE_LOG_WARNING, "ssh", "a name is too long to list",
                     TARE_ERROR_LIMIT);
            status = TARE_OK;
        }
    }
    tare_store_be32(counted, count);
    session->has_reply = count && status <= TARE_END;
    return session->has_reply ? TARE_OK : status;
}

static tare_status on_handle(sftp_session *session, sftp_handle *handle) {
    tare_file facts = handle->file;
    tare_status status;
    switch (session->type) {
    case SFTP_CLOSE:
        status = handle->writes ? commit(session, handle) : TARE_OK;
        if (status != TARE_AGAIN) {
            tare_sftp_release(handle);
        }
        return status;
    case SFTP_READ:
        return start_read(session, handle);
    case SFTP_WRITE:
        SSH_TRY(handle->writes ? handle->failure : TARE_ERROR_DENIED);
        session->offset = handle->appends ? size_of(handle) : session->offset;
        return session->offset >> 62 ? TARE_ERROR_RANGE : keep_old(session, session->offset);
    case SFTP_FSTAT:
        facts.size = size_of(handle);
        write_attributes(tare_sftp_reply(session, SFTP_ATTRS), &facts);
        return TARE_OK;
    case SFTP_FSETSTAT:
        return set_attributes(session, handle);
    default:
        return list(session, &handle->file);
    }
}

/* The path moves to the buffer's end, out of the way of the reply. */
static tare_status name_path(sftp_session *session) {
    tare_slice path = session->path;
    uint8_t *end = session->buffer.data + session->buffer.capacity;
    path.data = memmove(end - path.size, path.data, path.size);
    tare_writer *out = tare_sftp_reply(session, SFTP_NAME);
    tare_ssh_write_number(out, 1);
    for (int copy = 0; copy < 2; copy++) {
        tare_ssh_write_number(out, (uint32_t)path.size + 1);
        tare_write_u8(out, '/');
        tare_write_bytes(out, path);
    }
    tare_ssh_write_number(out, 0);
    return TARE_OK;
}

/* Some clients set the time by name while the upload is still open. */
static tare_status set_by_path(sftp_session *session) {
    tare_file facts;
    for (size_t i = 0; i < sftp_handle_count(session); i++) {
        sftp_handle *handle = sftp_handle_at(session, i);
        if (handle->writes &&
            tare_slice_equal(session->path, tare_slice_of(handle->path, handle->path_size))) {
            return set_attributes(session, handle);
        }
    }
    SSH_TRY(look_up(session, session->path, &facts));
    return session->attributes & SFTP_SIZE && session->offset != facts.size ? TARE_ERROR_UNSUPPORTED
                                                                            : TARE_OK;
}

static tare_status change(sftp_session *session) {
    tare_files *files = session->config->files;
    bool removes = session->type == SFTP_REMOVE || session->type == SFTP_RMDIR;
    tare_file facts;
    if (session->stage == 0 && removes) {
        SSH_TRY(look_up(session, session->path, &facts));
        SSH_TRY(facts.is_folder == (session->type == SFTP_RMDIR) ? TARE_OK : TARE_ERROR_TYPE);
    } else if (session->stage == 0 && session->type == SFTP_RENAME) {
        tare_status found = look_up(session, session->target, &facts);
        SSH_TRY(found == TARE_OK                ? TARE_ERROR_EXISTS
                : found == TARE_ERROR_NOT_FOUND ? TARE_OK
                                                : found);
    }
    session->stage = 1;
    return removes ? tare_files_remove(&session->work, files, session->path, session->task)
           : session->type == SFTP_MKDIR
               ? tare_files_make_folder(&session->work, files, session->path, session->task)
               : tare_files_rename(&session->work, files, session->path, session->target,
                                   session->task);
}

tare_status tare_sftp_perform(sftp_session *session) {
    uint8_t type = session->type;
    tare_file facts;
    if (session->handle) {
        return on_handle(session, session->handle);
    }
    if (type == SFTP_REALPATH) {
        return name_path(session);
    }
    bool opens = type == SFTP_OPEN || type == SFTP_OPENDIR;
    bool describes = type == SFTP_STAT || type == SFTP_LSTAT;
    bool reads = describes || (opens && !(session->flags & OPEN_WRITE));
    if (!(session->rights & (reads ? TARE_MAY_READ : TARE_MAY_WRITE))) {
        return TARE_ERROR_DENIED;
    }
    if (describes) {
        SSH_TRY(look_up(session, session->path, &facts));
        write_attributes(tare_sftp_reply(session, SFTP_ATTRS), &facts);
        return TARE_OK;
    }
    return opens                  ? open_handle(session)
           : type == SFTP_SETSTAT ? set_by_path(session)
                                  : change(session);
}
