/* What follows --probe. */
#include "fuzz.h"
#include "usdt/spec.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	AUTO_FREE char *text = input_string(data, size);
	struct probe_spec spec;
	struct error error = {};

	if (probe_spec_parse(text, &spec, &error)) {
		require(error.message[0]);
		return 0;
	}
	require(spec.provider[0] &&
		strnlen(spec.provider, sizeof(spec.provider)) < sizeof(spec.provider));
	require(spec.name[0] && strnlen(spec.name, sizeof(spec.name)) < sizeof(spec.name));
	if (probe_spec_matches(&spec, "python", "function-entry"))
		require(probe_spec_matches_provider(&spec, "python"));
	return 0;
}
