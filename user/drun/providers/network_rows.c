/* The ip, tcp and udp providers: see dlang/library/network.d. */
#include "drun/providers/tracepoints.h"

#define PACKET "(struct sk_buff *)$context(0)"
#define NET(raw, type) "this->$net." raw, type " *", "(struct $net *)0"
#define COMMON                                                         \
	{ NET("packet", "pktinfo_t") }, { NET("socket", "csinfo_t") }, \
	{                                                              \
		NET("ip", "ipinfo_t")                                  \
	}
#define IP_ARGUMENTS                                       \
	.arguments = { COMMON,                             \
		       { NET("packet->dev", "ifinfo_t") }, \
		       { NET("ip", "ipv4info_t") },        \
		       { NET("ip", "ipv6info_t") } }
#define UDP_ARGUMENTS \
	.arguments = { COMMON, { NET("socket", "udpsinfo_t") }, { NET("transport", "udpinfo_t") } }
#define TCP_ARGUMENTS                                     \
	.arguments = { COMMON,                            \
		       { NET("socket", "tcpsinfo_t") },   \
		       { NET("transport", "tcpinfo_t") }, \
		       { NET("old_state", "tcplsinfo_t") } }

#define SENT(test) .guard = "$sends[" PACKET "] && " test, .in_scope = "$owns_socket"
/*
 * No tracepoint has both a packet that came in and its socket, so these are programs of the cgroup.
 * The kernel confines them, and lets them call few helpers about the task.
 */
#define DELIVERED(test)                                                                           \
	.guard = "$is_delivered[(struct sk_buff *)$context_address()] && " test, .in_scope = "1", \
	.task = "$task()"
#define CHANGED(test)                                                                             \
	.guard = "$changes_state[(struct sock *)$context(0), $context(1), $context(2)] && " test, \
	.in_scope = "$owns_socket"
#define FROM_TO(from, to) \
	"this->$net.old_state == TCP_STATE_" from " && this->$net.state == TCP_STATE_" to
#define IS_TCP "$packet_is[IPPROTO_TCP]"
#define IS_UDP "$packet_is[IPPROTO_UDP]"
#define SOCKET_IS(type) " && this->$net.socket && this->$net.socket->sk_type == " type

/* clang-format off */
const struct d_probe_row d_network_rows[] = {
	{ "ip:send", "net_dev_queue", { SENT("1"), IP_ARGUMENTS } },
	{ "ip:receive", "netif_receive_skb", { .guard = "$arrives[" PACKET "]", IP_ARGUMENTS },
	  D_ROW_WITHOUT_CGROUP },
	{ "ip:receive", D_ON_DELIVERY, { DELIVERED("1"), IP_ARGUMENTS }, D_ROW_WITH_CGROUP },

	{ "udp:send", "net_dev_queue", { SENT(IS_UDP), UDP_ARGUMENTS } },
	{ "udp:receive", D_ON_DELIVERY,
	  { DELIVERED(IS_UDP SOCKET_IS("SOCK_DGRAM")), UDP_ARGUMENTS } },

	{ "tcp:connect-request", "net_dev_queue",
	  { SENT(IS_TCP " && ($tcp_flags & (TH_SYN | TH_ACK)) == TH_SYN"), TCP_ARGUMENTS } },
	/* A reset with no sequence number answers a SYN. */
	{ "tcp:accept-refused", "net_dev_queue",
	  { SENT(IS_TCP " && $tcp_flags == (TH_RST | TH_ACK) && !$word[this->$net.transport + 4]"),
	    TCP_ARGUMENTS } },
	{ "tcp:send", "net_dev_queue", { SENT(IS_TCP), TCP_ARGUMENTS } },
	{ "tcp:receive", D_ON_DELIVERY,
	  { DELIVERED(IS_TCP SOCKET_IS("SOCK_STREAM")), TCP_ARGUMENTS } },
	{ "tcp:state-change", "inet_sock_set_state",
	  { CHANGED("this->$net.state != this->$net.old_state"), TCP_ARGUMENTS } },
	{ "tcp:connect-established", "inet_sock_set_state",
	  { CHANGED(FROM_TO("SYN_SENT", "ESTABLISHED")), TCP_ARGUMENTS } },
	{ "tcp:connect-refused", "inet_sock_set_state",
	  { CHANGED(FROM_TO("SYN_SENT", "CLOSED") " && this->$net.socket->sk_err == ECONNREFUSED"),
	    TCP_ARGUMENTS } },
	{ "tcp:accept-established", "inet_sock_set_state",
	  { CHANGED(FROM_TO("SYN_RECEIVED", "ESTABLISHED")), TCP_ARGUMENTS } },
	{},
};
/* clang-format on */
