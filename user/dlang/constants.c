/* The named numbers that every script can use, with no header. */
#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <net/if.h>
#include <net/if_arp.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include "arch/host.h"
#include "base/text.h"
#include "dlang/compiler.h"

#define MAX_ERRNO 200
#define NAMED(constant) .name = #constant, .value = constant

static const struct d_number constants[] = {
	{ "NULL", 0 },
	{ NAMED(O_RDONLY) },
	{ NAMED(O_WRONLY) },
	{ NAMED(O_RDWR) },
	{ NAMED(O_ACCMODE) },
	{ NAMED(O_CREAT) },
	{ NAMED(O_EXCL) },
	{ NAMED(O_TRUNC) },
	{ NAMED(O_APPEND) },
	{ NAMED(O_NONBLOCK) },
	{ NAMED(O_SYNC) },
	{ NAMED(O_DSYNC) },
	{ NAMED(O_DIRECT) },
	{ NAMED(O_DIRECTORY) },
	{ NAMED(O_NOCTTY) },
	{ NAMED(O_NOFOLLOW) },
	{ NAMED(O_CLOEXEC) },
	{ NAMED(AT_FDCWD) },
	{ NAMED(PROT_READ) },
	{ NAMED(PROT_WRITE) },
	{ NAMED(PROT_EXEC) },
	{ NAMED(MAP_SHARED) },
	{ NAMED(MAP_PRIVATE) },
	{ NAMED(MAP_ANONYMOUS) },
	{ NAMED(MAP_ANON) },
	{ NAMED(MAP_FIXED) },
	{ NAMED(MAP_NORESERVE) },
	{ NAMED(PROT_NONE) },
	{ NAMED(SEEK_SET) },
	{ NAMED(SEEK_CUR) },
	{ NAMED(SEEK_END) },
	{ NAMED(AF_UNSPEC) },
	{ NAMED(AF_UNIX) },
	{ NAMED(AF_INET) },
	{ NAMED(AF_INET6) },
	{ NAMED(IPPROTO_TCP) },
	{ NAMED(IPPROTO_UDP) },
	{ NAMED(ARPHRD_ETHER) },
	{ NAMED(CLD_EXITED) },
	{ NAMED(CLD_KILLED) },
	{ NAMED(CLD_DUMPED) },
	{ NAMED(EWOULDBLOCK) },
	{ NAMED(SIGIO) },
	{ NAMED(ARPHRD_INFINIBAND) },
	{ NAMED(IPPROTO_ICMP) },
	{ NAMED(IPPROTO_ICMPV6) },
	{ NAMED(IPPROTO_IGMP) },
	{ NAMED(IPPROTO_SCTP) },
	{ NAMED(SOCK_STREAM) },
	{ NAMED(SOCK_DGRAM) },
	{ NAMED(SOCK_RAW) },
	{ NAMED(IFF_LOOPBACK) },
	{ NAMED(TH_FIN) },
	{ NAMED(TH_SYN) },
	{ NAMED(TH_RST) },
	{ NAMED(TH_PUSH) },
	{ NAMED(TH_ACK) },
	{ NAMED(TH_URG) },
	{ "TH_PSH", TH_PUSH },
	{ "TH_ECE", 0x40 },
	{ "TH_CWR", 0x80 },
	{ "TCP_STATE_IDLE", 0 },
	{ "TCP_STATE_ESTABLISHED", TCP_ESTABLISHED },
	{ "TCP_STATE_SYN_SENT", TCP_SYN_SENT },
	{ "TCP_STATE_SYN_RECEIVED", TCP_SYN_RECV },
	{ "TCP_STATE_FIN_WAIT_1", TCP_FIN_WAIT1 },
	{ "TCP_STATE_FIN_WAIT_2", TCP_FIN_WAIT2 },
	{ "TCP_STATE_TIME_WAIT", TCP_TIME_WAIT },
	{ "TCP_STATE_CLOSED", TCP_CLOSE },
	{ "TCP_STATE_CLOSE_WAIT", TCP_CLOSE_WAIT },
	{ "TCP_STATE_LAST_ACK", TCP_LAST_ACK },
	{ "TCP_STATE_LISTEN", TCP_LISTEN },
	{ "TCP_STATE_CLOSING", TCP_CLOSING },
	{ "TCP_STATE_BOUND", -1 },
	{ "RW_WRITER", 0 },
	{ "RW_READER", 1 },
	{ "$PIPEFS_MAGIC", PIPEFS_MAGIC },
	{ "$SOCKFS_MAGIC", SOCKFS_MAGIC },
	{ "$TMPFS_MAGIC", TMPFS_MAGIC },
	{ "$AT_FUNCTION_EDGE", D_SITE_AT_FUNCTION_EDGE },
	{ "$KEEPS", D_SITE_KEEPS },
	{ "$RECALLS", D_SITE_RECALLS },
	{ "$OF_LOCK", D_SITE_OF_LOCK },
	{ "$OF_RWLOCK", D_SITE_OF_RWLOCK },
	{ "$ON_FAILURE", D_SITE_ON_FAILURE },
	{ "B_BUSY", 0x1 },
	{ "B_DONE", 0x2 },
	{ "B_ERROR", 0x4 },
	{ "B_PAGEIO", 0x10 },
	{ "B_PHYS", 0x20 },
	{ "B_READ", 0x40 },
	{ "B_WRITE", 0x100 },
	{ "B_ASYNC", 0x400 },
	{ "PR_STOPPED", 1 },
	{ "PR_ISSYS", 0x1000 },
	{ "PR_IDLE", 0x10000000 },
	{ "SOBJ_NONE", 0 },
	{ "SOBJ_MUTEX", 1 },
	{ "SOBJ_RWLOCK", 2 },
	{ "SOBJ_CV", 3 },
	{ "SOBJ_SEMA", 4 },
	{ "SOBJ_USER", 5 },
	{ "SOBJ_USER_PI", 6 },
	{ "SOBJ_SHUTTLE", 7 },
	{ "SSLEEP", 1 },
	{ "SRUN", 2 },
	{ "SZOMB", 3 },
	{ "SSTOP", 4 },
	{ "SIDL", 5 },
	{ "SONPROC", 6 },
	{ "PR_MODEL_ILP32", 1 },
	{ "PR_MODEL_LP64", 2 },
	{ "DTRACEFLT_UNKNOWN", D_FAULT_NONE },
	{ "DTRACEFLT_BADADDR", D_FAULT_ADDRESS },
	{ "DTRACEFLT_BADALIGN", 2 },
	{ "DTRACEFLT_ILLOP", D_FAULT_OPERATION },
	{ "DTRACEFLT_DIVZERO", D_FAULT_DIVIDE },
	{ "DTRACEFLT_NOSCRATCH", D_FAULT_SCRATCH },
	{ "DTRACEFLT_BADSIZE", D_FAULT_SIZE },
	{ "DTRACEFLT_BADINDEX", D_FAULT_INDEX },
	{},
};

bool d_number_find(const struct d_number *table, const char *name, int64_t *value)
{
	while (table->name && !streq(table->name, name))
		table++;
	*value = table->value;
	return table->name;
}

int d_syscall_number(const char *name)
{
	for (int number = 0; number < SYSCALL_LIMIT; number++)
		if (streq(host_arch->syscall_name(number), name))
			return number;
	return D_NO_SYSCALL;
}

bool d_library_constant(const char *name, int64_t *value)
{
	if (d_number_find(constants, name, value))
		return true;
	if (starts_with(name, "$SYS_")) {
		*value = d_syscall_number(name + strlen("$SYS_"));
		return true;
	}
	for (*value = 1; *value < MAX_ERRNO; ++*value)
		if (streq(strerrorname_np((int)*value), name) ||
		    (starts_with(name, "SIG") && streq(sigabbrev_np((int)*value), name + 3)))
			return true;
	*value = starts_with(name, "R_") ? register_slot_by_d_name(name + 2) : -1;
	return *value >= 0;
}
