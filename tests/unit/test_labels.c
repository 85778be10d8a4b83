/* Labels from cgroups, and times as people write them. */
#include "base/text.h"
#include "model/dates.h"
#include "model/labels.h"
#include "unit.h"

#define ID "0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef"
#define POD "5f0c1a2b-3d4e-4f60-8172-93a4b5c6d7e8"
#define POD_IN_SLICE "5f0c1a2b_3d4e_4f60_8172_93a4b5c6d7e8"
#define NOON 1772366400ULL /* 2026-03-01T12:00:00Z */

static void cgroup_shows_unit_container_and_pod(void **state)
{
	static const char *const cases[][4] = {
		{ "/", "", "", "" },
		{ "/system.slice/nginx.service", "nginx.service", "", "" },
		{ "/system.slice/udev.service/workers", "udev.service", "", "" },
		{ "/system.slice/_cpu.service", "cpu.service", "", "" },
		{ "/user.slice/user@1000.service/app.slice/mail.service", "mail.service", "", "" },
		{ "/docker/" ID, "", ID, "" },
		{ "/system.slice/docker-" ID ".scope", "docker-" ID ".scope", ID, "" },
		{ "/machine.slice/libpod-" ID ".scope/container", "libpod-" ID ".scope", ID, "" },
		{ "/libpod-conmon-" ID ".scope", "libpod-conmon-" ID ".scope", "", "" },
		{ "/kubepods/burstable/pod" POD "/" ID, "", ID, POD },
		{ "/kubepods.slice/kubepods-pod" POD_IN_SLICE ".slice/crio-" ID, "", ID, POD },
		{ "/kubepods-pod" POD_IN_SLICE ".slice:cri-containerd:" ID, "", ID, POD },
		{ "/lxc.payload.db/system.slice/redis.service", "redis.service", "db", "" },
		{ "/machine-a\\x2db.scope/payload", "machine-a\\x2db.scope", "a-b", "" },
		{ "/machine-qemu\\x2d1\\x2dweb.scope/libvirt/vcpu0",
		  "machine-qemu\\x2d1\\x2dweb.scope", "", "" },
		{ "/machine-ch\\x2d7\\x2dweb.scope", "machine-ch\\x2d7\\x2dweb.scope", "", "" },
		{ "/podcast/" ID "0", "", "", "" },
	};

	array_for_each(expected, cases) {
		struct crash_meta meta = {};
		AUTO_ARENA arena = {};

		labels_from_cgroup((*expected)[0], &arena, &meta);
		assert_string_equal(meta.unit ?: "", (*expected)[1]);
		assert_string_equal(meta.container ?: "", (*expected)[2]);
		assert_string_equal(meta.pod ?: "", (*expected)[3]);
	}
}

static void times_are_read_as_people_write_them(void **state)
{
	static const struct {
		const char *text;
		int64_t milliseconds; /* from noon */
	} cases[] = {
		{ "now", 0 },
		{ "90s", -90000 },
		{ "-1h30m", -5400000 },
		{ "1.5 Hours ago", -5400000 },
		{ "2d", -172800000 },
		{ "today", -14 * 3600000LL },
		{ "yesterday", -38 * 3600000LL },
		{ "2026-03-01", -14 * 3600000LL },
		{ "2026-03-01 14:00", 0 },
		{ "2026-03-01 12:00:01 UTC", 1000 },
		{ "2026-03-01T12:00:00.25Z", 250 },
		{ "2026-03-01T07:00:00-05:00", 0 },
		{ "@1772366400.5", 500 },
		{ "1m", -60000 },
		{ "1M", -2629800000 },
		{ "1 month ago", -2629800000 },
		{ "1y", -31557600000 },
		{ "14:00", 0 },
		{ "9:30:01", -16199000 },
		{ "12:00 UTC", 0 },
		{ "yesterday 14:00", -86400000 },
		{ "2026-03-01 14:00:00 EET", 0 },
		{ "Sun 2026-03-01 14:00:00 EET", 0 },
		{ "2026-03-01 13:00:00 CET", 0 },
		{ "2026-03-01 15:00:00 +03", 0 },
		{ "2026-03-01 21:00 Asia/Tokyo", 0 },
	};

	setenv("TZ", "EET-2", true);
	tzset();
	array_for_each(expected, cases) {
		uint64_t time = 0;

		if (!date_parse(expected->text, NOON * NS_PER_SECOND, &time))
			fail_msg("refused %s", expected->text);
		assert_int_equal(time, NOON * NS_PER_SECOND + expected->milliseconds * NS_PER_MS);
	}
}

static void doubtful_times_are_refused(void **state)
{
	static const char *const cases[] = { "",
					     "2026",
					     "01/02/2026",
					     "26-03-01",
					     "2026-02-30",
					     "2026-03-01x",
					     "2026-03-01 25:00",
					     "1.2.3h",
					     "3 moons",
					     "14",
					     "25:00",
					     "today 14",
					     "2026-03-01 14:00 Nowhere",
					     "@",
					     "@12x",
					     "h" };
	uint64_t time;

	array_for_each(text, cases)
		if (date_parse(*text, NOON * NS_PER_SECOND, &time))
			fail_msg("took '%s'", *text);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(cgroup_shows_unit_container_and_pod),
		cmocka_unit_test(times_are_read_as_people_write_them),
		cmocka_unit_test(doubtful_times_are_refused),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
