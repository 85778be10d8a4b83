#include "profile/formats.h"

const struct profile_format profile_formats[] = {
	{ "top", "", profile_write_top, .for_people = true },
	{ "folded", "*.folded", profile_write_folded },
	{ "pprof", "*.pprof *.pb.gz", profile_write_pprof, .binary = true },
	{ "html", "*.html", profile_write_html },
	{},
};
