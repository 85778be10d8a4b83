/* Posts a crash as JSON, with a `text` that chat tools show. */
#pragma once

#include "export/destinations.h"

exporter_constructor webhook_exporter_create;
