/*
 * The summary. For each month and signature it has a row with the first and last times and the
 * hashes of the hosts, and a row with the times for each build and image. A materialized view feeds
 * it from the table of crashes on each server.
 *
 * Sending a crash twice changes nothing in it but `crashes`. That column is therefore never shown,
 * and serves only to tell whether the summary lacks rows. Month 0 has the first appearance of each
 * signature in the months that have expired.
 */
#pragma once

#include "fleet/server.h"
#include "fleet/table.h"

#define FLEET_SUMMARY FLEET_TABLE "_summary"
/* The few narrow columns that a count by signature needs. */
#define FLEET_KEYS FLEET_TABLE "_keys"
#define FLEET_SIGNATURE_KEY "signature_key"

/* Conditions for each sort of row, in the months that are kept. */
#define SUMMARY_SIGNATURES "month != 0 AND by_build = 0"
#define SUMMARY_BUILDS "month != 0 AND by_build = 1"

/* A server's part gets this column once it has been filled, so until then a query on it fails. */
#define SUMMARY_FILLED "filled"

/* Makes what is missing on one server, and fills it anew for each month that is out of step. */
int summary_create(const struct fleet_server *server, struct error *error);

/* Before a month of crashes is dropped: keeps only its first appearances. */
int summary_expire(const struct fleet_server *server, unsigned int month, struct error *error);
