/* What the store keeps for each exporter, and labels as keys and values. */
#include <stdio.h>

#include "arch/host.h"
#include "base/clock.h"
#include "base/text.h"
#include "store/outbox.h"
#include "store/retention.h"
#include "store/schema.h"
#include "store/store_source.h"
#include "unit.h"

static int open_store(void **state)
{
	char directory[] = "/tmp/faulttrace-store-XXXXXX";
	struct store_options options = { .path = mkdtemp(directory), .max_size = STORE_MIN_SIZE };
	struct error error;

	return store_open(&options, (struct store **)state, &error);
}

static int remove_store(void **state)
{
	static const char *const names[] = {
		STORE_FILE, STORE_FILE "-wal", STORE_FILE "-shm", STORE_FILE SPOOL_SUFFIX, "lock",
		""
	};
	AUTO_FREE char *directory = must_strdup(((struct store *)*state)->directory);
	int result = 0;

	store_close(*state);
	array_for_each(name, names) {
		AUTO_FREE char *path = must_printf("%s/%s", directory, *name);

		result |= remove(path);
	}
	return result;
}

static void add_crash(struct store *store, const char *signature, const char *pod)
{
	AUTO_FREE char *id = must_printf("%jx", (uintmax_t)monotonic_ns());
	const struct crash_label labels[] = { { "k8s.namespace.name", "shop" },
					      { "k8s.pod.name", pod } };
	struct snapshot snapshot = {
		.arch = host_arch, .page_size = 4096, .id = id, .time = clock_ns(CLOCK_REALTIME)
	};
	struct crash_meta meta = {
		.labels = labels, .label_count = 2, .count = 1, .first = snapshot.time
	};
	struct report report = {
		.snapshot = &snapshot, .signature = signature, .thread_name = "", .meta = &meta
	};
	struct store_entry *entry = store_entry_create(&report, "boot");
	struct error error;

	assert_int_equal(store_add(store, &entry, 1, &error), 1);
	store_entry_destroy(entry);
}

struct batch {
	struct arena arena;
	string_vec ids;
	uint64_t crashes;
};

struct queue {
	uint64_t waiting, refused;
};

static struct queue queue_of(struct store *store, const char *exporter)
{
	struct outbox outbox = { .store = store, .exporter = exporter };
	struct queue queue;

	assert_true(outbox_count(&outbox, &queue.waiting, &queue.refused));
	return queue;
}

static bool take_crash(void *context, const struct stored_crash *crash, bool first_of_group)
{
	struct batch *batch = context;

	vec_push(&batch->ids, arena_strdup(&batch->arena, crash->snapshot.id));
	batch->crashes += crash->meta.count;
	return true;
}

/* Returns how many crashes the batch had. */
static uint64_t deliver(struct store *store, const char *exporter, bool accepted)
{
	struct outbox outbox = { .store = store, .exporter = exporter };
	struct batch batch = {};
	struct error error;
	bool again;

	assert_true(outbox_take(&outbox, take_crash, &batch, &again, &error) >= 0);
	assert_int_equal(outbox_settle(&outbox, &batch.ids, accepted, &error), 0);
	vec_free(&batch.ids);
	arena_deinit(&batch.arena);
	return batch.crashes;
}

static void shrink(struct store *store, bool may_evict)
{
	struct error error;

	assert_int_equal(retention_make_space(store, store->capacity, may_evict, &error), 0);
}

static void each_exporter_gets_each_crash_once_though_rows_are_folded(void **state)
{
	for (int i = 0; i < 3; i++)
		add_crash(*state, "v1-a", "web");
	assert_int_equal(deliver(*state, "up", true), 3);
	assert_int_equal(deliver(*state, "picky", false), 3);
	for (int i = 0; i < 2; i++)
		add_crash(*state, "v1-a", "web");
	shrink(*state, false);
	assert_int_equal(
		db_number(((struct store *)*state)->db, "SELECT count(*) FROM crashes", ""), 2);
	assert_int_equal(queue_of(*state, "up").waiting, 2);
	assert_int_equal(queue_of(*state, "picky").refused, 3);
	assert_int_equal(deliver(*state, "up", true), 2);
	assert_int_equal(deliver(*state, "up", true), 0);
	assert_int_equal(deliver(*state, "late", true), 5);
	assert_int_equal(queue_of(*state, "picky").waiting, 5);
}

static void crash_after_an_eviction_is_still_delivered(void **state)
{
	add_crash(*state, "v1-a", "web");
	assert_int_equal(deliver(*state, "up", true), 1);
	shrink(*state, true);
	add_crash(*state, "v1-b", "web");
	assert_int_equal(store_figures(*state).evicted, 1);
	assert_int_equal(queue_of(*state, "up").waiting, 1);
	assert_int_equal(deliver(*state, "up", true), 1);
}

static int list_labels(void *text, struct stored_crash *crash, struct error *error)
{
	for (size_t i = 0; i < crash->meta.label_count; i++)
		strbuf_printf(text, "%s=%s ", crash->meta.labels[i].key,
			      crash->meta.labels[i].value);
	return 0;
}

static void assert_newest_labels(const struct store *store, const char *expected)
{
	struct crash_source *source;
	AUTO_STRBUF text = {};
	struct error error;

	assert_int_equal(store_source_open(store->directory, &source, &error), 0);
	assert_int_equal(
		source->list(source, &(struct crash_filter){}, 1, list_labels, &text, &error), 1);
	source->close(source);
	assert_string_equal(strbuf_string(&text), expected);
}

static void tally_keeps_the_labels_that_its_crashes_share(void **state)
{
	add_crash(*state, "v1-a", "web-1");
	add_crash(*state, "v1-a", "web-2");
	assert_newest_labels(*state, "k8s.namespace.name=shop k8s.pod.name=web-2 ");
	shrink(*state, false);
	assert_newest_labels(*state, "k8s.namespace.name=shop ");
}

#define STORE_TEST(name) cmocka_unit_test_setup_teardown(name, open_store, remove_store)

int main(void)
{
	const struct CMUnitTest tests[] = {
		STORE_TEST(each_exporter_gets_each_crash_once_though_rows_are_folded),
		STORE_TEST(crash_after_an_eviction_is_still_delivered),
		STORE_TEST(tally_keeps_the_labels_that_its_crashes_share),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
