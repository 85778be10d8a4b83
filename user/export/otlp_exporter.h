/* Exports each crash as an OpenTelemetry log record, in OTLP's JSON over HTTP. */
#pragma once

#include "export/destinations.h"

exporter_constructor otlp_exporter_create;
