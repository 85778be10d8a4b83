#include "daemon/debug_download.h"

#include <elf.h>
#include <errno.h>

#include "base/file.h"
#include "net/http.h"

int debug_download_check(struct error *error)
{
	struct http *http = http_create(&(struct http_options){});
	int result = http_prepare(http, error);

	http_destroy(http);
	return result;
}

int debug_download(const char *url, const char *build_id, const struct debug_cache_file *file,
		   const bool *cancelled, struct error *error)
{
	AUTO_FREE char *whole = must_printf("%s%sbuildid/%s/debuginfo", url,
					    url[strlen(url) - 1] == '/' ? "" : "/", build_id);
	struct http *http = http_create(&(struct http_options){ .cancel = cancelled });
	int result = http_download(http, whole, file->fd, file->room, error);
	char magic[SELFMAG];

	http_destroy(http);
	/* A proxy's login page is a 200 too, and must not keep us from asking the next server. */
	if (!result &&
	    (!file_read_at(file->fd, magic, SELFMAG, 0) || memcmp(magic, ELFMAG, SELFMAG) != 0))
		return error_set(error, ENOEXEC, "its answer is not an ELF file");
	return result;
}
