#include <tare/files.h>

static bool is_plain_path(tare_slice path) {
    for (size_t i = 0, start = 0; path.size && i <= path.size; i++) {
        uint8_t byte = i < path.size ? path.data[i] : '/';
        if (byte < ' ' || byte == '\\') {
            return false;
        }
        if (byte == '/') {
            /* The empty name and "." are prefixes of "..". */
            if (tare_slice_starts_with(TARE_TEXT(".."),
                                       tare_slice_of(path.data + start, i - start))) {
                return false;
            }
            start = i + 1;
        }
    }
    return true;
}

tare_status tare_file_open(tare_file *file, tare_files *files, tare_slice path, tare_task *task) {
    if (!file->files) {
        *file = (tare_file){.files = files, .task = task};
    }
    tare_status status =
        is_plain_path(path) ? files->operations->open(file, path) : TARE_ERROR_NOT_FOUND;
    if (status != TARE_OK && status != TARE_AGAIN) {
        tare_file_close(file);
    }
    return status;
}

tare_status tare_file_read(tare_file *file, uint64_t offset, tare_span buffer, size_t *size) {
    *size = 0;
    if (!file->files || file->is_folder) {
        return TARE_ERROR_STATE;
    }
    return file->files->operations->read(file, offset, buffer, size);
}

void tare_file_close(tare_file *file) {
    if (file->files && file->files->operations->close) {
        file->files->operations->close(file);
    }
    file->files = NULL;
}
