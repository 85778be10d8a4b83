/* The daemon's configuration, up to where it would look at the machine; and a credentials file. */
#include "daemon/config.h"
#include "fuzz.h"

static void read_as_config(const char *path)
{
	struct config *config;
	struct error error = {};

	if (config_parse(path, &config, &error)) {
		require(strstr(error.message, path));
		return;
	}
	require(config->store.max_size >= STORE_MIN_SIZE);
	require(config->watch.history_size <= FT_MAX_HISTORY);
	require(config_same_section(config, config, "watch"));
	vec_for_each(lookup, &config->lookups)
		require(lookup->text[0] && lookup->line > 0 && !strpbrk(lookup->text, "\r\n"));
	if (config->destinations[DESTINATION_FLEET].enabled)
		require(strstr(endpoint_name(config->destinations[DESTINATION_FLEET].server.url,
					     &config->arena),
			       "://"));
	config_release(config);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	AUTO_CLOSE int fd = input_file(data, size);
	struct fd_path path = fd_path(fd);
	AUTO_STRBUF line = {};
	struct error error;

	read_as_config(path.text);
	if (!endpoint_read_credentials(path.text, &line, &error))
		require(strchr(strbuf_string(&line), ':') && !strpbrk(line.data, "\r\n"));
	return 0;
}
