#include "export/destinations.h"

#include "export/clickhouse_exporter.h"
#include "export/kubernetes_exporter.h"
#include "export/otlp_exporter.h"
#include "export/sentry_exporter.h"
#include "export/webhook_exporter.h"

const struct destination_type destination_types[DESTINATIONS] = {
	[DESTINATION_FLEET] = { "fleet", "url", clickhouse_exporter_create, .gets_backlog = true },
	[DESTINATION_OTLP] = { "otlp", "url", otlp_exporter_create },
	[DESTINATION_SENTRY] = { "sentry", "dsn", sentry_exporter_create },
	[DESTINATION_WEBHOOK] = { "webhook", "url", webhook_exporter_create },
	[DESTINATION_KUBERNETES] = { "kubernetes", "events", kubernetes_exporter_create },
};
