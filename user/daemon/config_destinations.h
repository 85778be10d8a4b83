/* What the keys of the destinations' sections make of their values. No error quotes a URL. */
#pragma once

#include "export/destinations.h"

/* The text lasts as long as the destination does. */
typedef int destination_setter(struct destination *destination, const char *text,
			       struct error *error);

destination_setter destination_set_fleet_url, destination_set_otlp_url, destination_set_dsn,
	destination_set_webhook_url, destination_set_api_url, destination_set_events,
	destination_set_database, destination_set_credentials_file, destination_set_token_file,
	destination_set_headers_file, destination_set_ca_file, destination_add_include,
	destination_set_interval, destination_set_environment, destination_set_when,
	destination_set_text_only;
