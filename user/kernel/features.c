#include "kernel/features.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <errno.h>
#include <linux/capability.h>
#include <sched.h>
#include <sys/syscall.h>

#include "base/file.h"
#include "kernel/btf_subset.h"
#include "kernel/empty_program.h"
#include "kernel/refusal.h"
#include "kernel/uprobe.h"

#define SMALL_FILE 4096
#define POSSIBLE_CPUS "/sys/devices/system/cpu/possible"
#define LICENCE "Dual BSD/GPL"

static bool has_capability(unsigned int capability)
{
	struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct data[_LINUX_CAPABILITY_U32S_3] = {};

	syscall(SYS_capget, &header, data);
	return data[CAP_TO_INDEX(capability)].effective & CAP_TO_MASK(capability);
}

/* Loads a program that does nothing. Returns a descriptor or -errno. */
static int load_empty_program(enum bpf_prog_type type, int attach_type, uint32_t flags,
			      uint32_t function)
{
	LIBBPF_OPTS(bpf_prog_load_opts, options, .expected_attach_type = attach_type,
		    .prog_flags = flags, .attach_btf_id = function);

	return bpf_prog_load(type, NULL, LICENCE, empty_program, ARRAY_SIZE(empty_program),
			     &options);
}

int feature_check_privilege(struct error *error)
{
	AUTO_CLOSE int program = load_empty_program(BPF_PROG_TYPE_RAW_TRACEPOINT, 0, 0, 0);

	if (program >= 0)
		return 0;
	if (program == -EMFILE || program == -ENFILE || program == -ENOMEM)
		return refusal_explain(error, -program, "load a BPF program");
	if (program != -EPERM && program != -EACCES) {
		error_set_errno(error, -program, "this kernel cannot load BPF tracing programs");
		error_hint(error, "it needs CONFIG_BPF_SYSCALL=y and CONFIG_BPF_EVENTS=y");
		return program;
	}
	error_set(error, EPERM, "no permission to load BPF tracing programs");
	if (has_capability(CAP_SYS_ADMIN))
		error_hint(error, "a user namespace, seccomp or a security module forbids it: run "
				  "faulttrace as root on the host, or in a privileged container");
	else
		error_hint(error,
			   "run it as root (sudo faulttrace ...), or with CAP_BPF and CAP_PERFMON");
	return -EPERM;
}

int feature_check_sysfs(struct error *error)
{
	if (!access(POSSIBLE_CPUS, R_OK))
		return 0;
	error_set_errno(error, errno, "cannot read " POSSIBLE_CPUS);
	error_hint(error, "mount /sys with: mount -t sysfs sysfs /sys");
	return -ENOENT;
}

bool feature_mapped_files(void)
{
	return has_capability(CAP_SYS_PTRACE) &&
	       (has_capability(CAP_SYS_ADMIN) || has_capability(CAP_CHECKPOINT_RESTORE));
}

bool feature_btf(void)
{
	return !access(KERNEL_BTF_PATH, R_OK);
}

bool feature_bpf_loop(void)
{
	return libbpf_probe_bpf_helper(BPF_PROG_TYPE_RAW_TRACEPOINT, BPF_FUNC_loop, NULL) > 0;
}

bool feature_sleepable_uprobes(void)
{
	AUTO_CLOSE int program = load_empty_program(BPF_PROG_TYPE_KPROBE, 0, BPF_F_SLEEPABLE, 0);

	return program >= 0;
}

bool feature_sleepable_tracepoints(void)
{
	AUTO_CLOSE int program =
		load_empty_program(BPF_PROG_TYPE_RAW_TRACEPOINT, 0, BPF_F_SLEEPABLE, 0);

	return program >= 0;
}

bool feature_uprobe_multi(void)
{
	AUTO_CLOSE int program =
		load_empty_program(BPF_PROG_TYPE_KPROBE, ATTACH_UPROBE_MULTI, 0, 0);
	const struct uprobe_point point = {};

	/*
	 * A kernel that has these links finds that "/" is no regular file. Its first versions took
	 * a pid for one thread; the fix for that also began to refuse a negative pid.
	 */
	return program >= 0 && uprobe_attach_multi(program, "/", 0, &point, 1) == -EBADF &&
	       uprobe_attach_multi(program, "/", -1, &point, 1) == -EINVAL;
}

/* The function is one that nothing calls but the kernel's own tests of this. */
bool feature_function_probes(void)
{
	int function = libbpf_find_vmlinux_btf_id("bpf_fentry_test1", BPF_TRACE_FENTRY);
	AUTO_CLOSE int program = function > 0 ? load_empty_program(BPF_PROG_TYPE_TRACING,
								   BPF_TRACE_FENTRY, 0, function)
					      : -1;
	AUTO_CLOSE int link = program < 0 ? -1 : bpf_raw_tracepoint_open(NULL, program);

	return link >= 0;
}

int feature_uprobe_event_type(void)
{
	AUTO_STRBUF text = {};
	int result = file_read(&text, SMALL_FILE, "/sys/bus/event_source/devices/uprobe/type");

	return result ?: (int)strtol(strbuf_string(&text), NULL, 10);
}

bool feature_realtime_priority(void)
{
	int policy = sched_getscheduler(0);
	struct sched_param old;

	if (sched_getparam(0, &old) ||
	    sched_setscheduler(0, SCHED_FIFO, &(struct sched_param){ 1 }))
		return false;
	sched_setscheduler(0, policy, &old);
	return true;
}

/* Lockdown takes the helper away. Its own file under /sys is often not mounted. */
bool feature_locked_down(void)
{
	const struct bpf_insn code[] = {
		{ .code = BPF_ALU64 | BPF_MOV | BPF_X,
		  .dst_reg = BPF_REG_1,
		  .src_reg = BPF_REG_10 },
		{ .code = BPF_ALU64 | BPF_ADD, .dst_reg = BPF_REG_1, .imm = -8 },
		{ .code = BPF_ALU64 | BPF_MOV | BPF_K, .dst_reg = BPF_REG_2, .imm = 8 },
		{ .code = BPF_ALU64 | BPF_MOV | BPF_K, .dst_reg = BPF_REG_3 },
		{ .code = BPF_JMP | BPF_CALL, .imm = BPF_FUNC_probe_read_kernel },
		empty_program[0],
		empty_program[1],
	};
	AUTO_CLOSE int program = bpf_prog_load(BPF_PROG_TYPE_RAW_TRACEPOINT, NULL, LICENCE, code,
					       ARRAY_SIZE(code), NULL);

	return program == -EINVAL;
}
