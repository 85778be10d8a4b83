/* The sysinfo and vminfo providers, whose arg0 is what a statistic rises by; and interrupts. */
#include "drun/providers/tracepoints.h"

#define BY(amount) .arguments = { { amount, "uint64_t" } }
#define ONCE_IF(test) .guard = test, BY("1")
#define MOVED(calls)                                                                      \
	.guard = "$context(1) >= 0 && " calls "[" SYSCALL_NUMBER "] && " IS_SEEN_SYSCALL, \
	BY("$context(1)")
#define CALLED(calls) ONCE_IF(calls "[$context(1)] && " IS_SEEN_SYSCALL)
#define MAKES_PROCESS TASK(1) "->pid == " TASK(1) "->tgid && " TASK(1) "->mm"

#define BIO "((struct bio *)$context(0))"
#define PAGED(writes, test, amount)                                                    \
	.guard = "$bio_writes[" BIO "] == " #writes " && $is_paged[" BIO "] && " test, \
	.in_scope = "$owns_bio[" BIO ", this->$paged_file]", BY(amount)
#define PAGES "$pages[" BIO "]"
#define OF_PROGRAM "this->$paged_file && this->$paged_file->i_mode & 0111"
#define OF_FILE "this->$paged_file && !(this->$paged_file->i_mode & 0111)"
#define FREED(negation) .guard = negation "(int)$context(5)", BY("$context(2)")
#ifdef D_USER_FAULT
/* The kernel faults on a process's memory too, as it copies to it. */
#define FAULT(name, test)                                           \
	{ name, D_USER_FAULT, { ONCE_IF(test) } },                  \
	{                                                           \
		name, D_KERNEL_FAULT,                               \
		{                                                   \
			ONCE_IF(D_FAULT_IN_USER_MEMORY " && " test) \
		}                                                   \
	}
#endif

/* clang-format off */
const struct d_probe_row d_statistics_rows[] = {
	{ "sysinfo:readch", "sys_exit", { MOVED("$reads") } },
	{ "sysinfo:writech", "sys_exit", { MOVED("$writes") } },
	{ "sysinfo:sysread", "sys_enter", { CALLED("$reads") } },
	{ "sysinfo:syswrite", "sys_enter", { CALLED("$writes") } },
	{ "sysinfo:sysexec", "sched_process_exec", { BY("1") } },
	{ "sysinfo:sysfork", "sched_process_fork",
	  { ONCE_IF(MAKES_PROCESS " && " TASK(1) "->mm != curthread->mm") } },
	{ "sysinfo:sysvfork", "sched_process_fork",
	  { ONCE_IF(MAKES_PROCESS " && " TASK(1) "->mm == curthread->mm") } },
	{ "sysinfo:nthreads", "sched_process_fork", { BY("1") } },
	{ "sysinfo:pswitch", "sched_switch", { BY("1") } },
	{ "sysinfo:inv_swtch", "sched_switch", { ONCE_IF("!" IS_ASLEEP " && $tid()") } },
	{ "sysinfo:idlethread", "sched_switch",
	  { ONCE_IF("!curthread->pid"), .task = TASK(2), .is_off_cpu = true } },
#ifdef D_USER_FAULT
	{ "sysinfo:trap", D_USER_FAULT, { BY("1") } },
#else
	{ "sysinfo:trap", D_ON_PAGE_FAULT, { ONCE_IF(D_SAMPLE_IN_USER_MODE) } },
#endif
	{ "sysinfo:xcalls", "ipi_send_cpu", { BY("1") }, D_ROW_IF_PRESENT },
	{ "sysinfo:xcalls", "ipi_send_cpumask", { BY("1") }, D_ROW_IF_PRESENT },

#ifdef D_USER_FAULT
	FAULT("vminfo:as_fault", "1"),
	FAULT("vminfo:prot_fault", D_FAULT_ON_PRESENT_PAGE),
	FAULT("vminfo:cow_fault", D_FAULT_ON_PRESENT_PAGE " && " D_FAULT_BY_WRITE),
#else
	/* The event has neither the kind of a fault, nor those on the kernel's own memory. */
	{ "vminfo:as_fault", D_ON_PAGE_FAULT, { BY("1") } },
	{ "vminfo:prot_fault", .use = D_ROW_UNSEEN },
	{ "vminfo:cow_fault", .use = D_ROW_UNSEEN },
#endif
	{ "vminfo:maj_fault", "block_bio_queue", { PAGED(0, "$is_major_fault", "1") } },
	{ "vminfo:pgin", "block_bio_queue", { PAGED(0, "1", "1") } },
	{ "vminfo:pgpgin", "block_bio_queue", { PAGED(0, "1", PAGES) } },
	{ "vminfo:fspgin", "block_bio_queue", { PAGED(0, OF_FILE, PAGES) } },
	{ "vminfo:execpgin", "block_bio_queue", { PAGED(0, OF_PROGRAM, PAGES) } },
	{ "vminfo:anonpgin", "block_bio_queue", { PAGED(0, "!this->$paged_file", PAGES) } },
	{ "vminfo:pgout", "block_bio_queue", { PAGED(1, "1", "1") } },
	{ "vminfo:pgpgout", "block_bio_queue", { PAGED(1, "1", PAGES) } },
	{ "vminfo:fspgout", "block_bio_queue", { PAGED(1, OF_FILE, PAGES) } },
	{ "vminfo:execpgout", "block_bio_queue", { PAGED(1, OF_PROGRAM, PAGES) } },
	{ "vminfo:anonpgout", "block_bio_queue", { PAGED(1, "!this->$paged_file", PAGES) } },
	{ "vminfo:scan", "mm_vmscan_lru_shrink_inactive", { BY("$context(1)") } },
	{ "vminfo:dfree", "mm_vmscan_lru_shrink_inactive", { BY("$context(2)") } },
	{ "vminfo:anonfree", "mm_vmscan_lru_shrink_inactive", { FREED("!") } },
	{ "vminfo:fsfree", "mm_vmscan_lru_shrink_inactive", { FREED("") } },
	{ "vminfo:pgrrun", "mm_vmscan_kswapd_wake", { BY("1") } },
#ifdef D_USER_FAULT
	{ "vminfo:kernel_asflt", D_KERNEL_FAULT, { ONCE_IF("!(" D_FAULT_IN_USER_MEMORY ")") } },
#else
	{ "vminfo:kernel_asflt", .use = D_ROW_UNSEEN },
#endif
	/* Linux has no list of freed pages to take back from, and swaps out no whole process. */
	{ "vminfo:pgrec" }, { "vminfo:pgfrec" }, { "vminfo:execfree" }, { "vminfo:rev" },
	{ "vminfo:swapin" }, { "vminfo:swapout" }, { "vminfo:pgswapin" }, { "vminfo:pgswapout" },
	{ "vminfo:softlock" },

	{ "sdt:interrupt-start", "irq_handler_entry", { BY("$context(1)") } },
	{ "sdt:interrupt-complete", "irq_handler_exit", { BY("$context(1)") } },
	{},
};
/* clang-format on */
