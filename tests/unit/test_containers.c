/* Which container a cgroup belongs to, for paths that a test may not make on a real host. */
#include "daemon/oci_config.h"
#include "unit.h"

#define ID "0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef"
#define UID "0f6c2a1e-7b3d-4c59-9a10-5d8e2f4b6c71"
#define SLICE "kubepods-burstable-pod0f6c2a1e_7b3d_4c59_9a10_5d8e2f4b6c71.slice"
#define TRIPLE SLICE ":cri-containerd:" ID
#define SCOPE "/kubepods.slice/kubepods-burstable.slice/" SLICE "/cri-containerd-" ID ".scope"

static void only_ids_that_the_host_wrote_are_trusted(void **state)
{
	static const char *const cases[][3] = {
		{ SCOPE, ID, UID },
		{ "/system.slice/" TRIPLE, ID, UID },
		{ "/system.slice/containerd.service/" TRIPLE, ID, UID },
		{ "/kubepods.slice/" SLICE "/crio-conmon-" ID ".scope", "", UID },
		{ "/system.slice/docker-" ID ".scope/" SLICE, ID, "" },
		{ "/lxc.payload.db" SCOPE, "", "" },
		{ "/user.slice/user@1000.service/containerd.service/" TRIPLE, "", "" },
	};

	array_for_each(expected, cases) {
		struct container_names names = {};
		AUTO_ARENA arena = {};

		labels_trusted_ids((*expected)[0], &arena, &names);
		assert_string_equal(names.id ?: "", (*expected)[1]);
		assert_string_equal(names.pod_uid ?: "", (*expected)[2]);
	}
}

static void container_owns_its_cgroup_and_those_inside(void **state)
{
	const struct oci_config config = { .cgroup = TRIPLE };

	assert_true(oci_config_owns(&config, SCOPE));
	assert_true(oci_config_owns(&config, SCOPE "/inner"));
	assert_true(oci_config_owns(&config, "/system.slice/" TRIPLE));
	assert_true(oci_config_owns(&config, "/system.slice/containerd.service/" TRIPLE));
	assert_false(oci_config_owns(&config, SCOPE "s"));
	assert_false(oci_config_owns(&config, "/user.slice" SCOPE));
	assert_false(oci_config_owns(&(struct oci_config){ .cgroup = "a:b" }, SCOPE));
	assert_false(oci_config_owns(&(struct oci_config){}, SCOPE));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(only_ids_that_the_host_wrote_are_trusted),
		cmocka_unit_test(container_owns_its_cgroup_and_those_inside),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
