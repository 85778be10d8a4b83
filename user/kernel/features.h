/* What this kernel and this user can do, found by trying it. */
#pragma once

#include "base/error.h"

/* The value of BPF_TRACE_UPROBE_MULTI, which Debian 12's headers lack. */
#define ATTACH_UPROBE_MULTI 48

/* Fails, with a remedy, unless we may load tracing programs. */
int feature_check_privilege(struct error *error);
/* Fails unless /sys says how many CPUs there can be, which is the size of a map for each CPU. */
int feature_check_sysfs(struct error *error);
/* Whether we may open the files that other users' processes have mapped, deleted ones too. */
bool feature_mapped_files(void);

bool feature_btf(void);
bool feature_bpf_loop(void);
bool feature_sleepable_uprobes(void);
bool feature_sleepable_tracepoints(void);
bool feature_uprobe_multi(void);
/* Whether a program can be attached to one of the kernel's functions. It reads the kernel's BTF. */
bool feature_function_probes(void);
/* The perf_event_attr type of uprobes, or -errno. */
int feature_uprobe_event_type(void);
bool feature_realtime_priority(void);
/* Whether lockdown forbids reading kernel memory. */
bool feature_locked_down(void);
